use cos_actors::{Plan, Steering};
use cos_engine::ids::parse_duration;
use cos_proto::v1::{self, schedules_server::Schedules};
use tonic::{Request, Response};

use super::{Grpc, Reply, open, parse, parse_if_given};
use crate::wire::{self, days::schedule};

#[tonic::async_trait]
impl Schedules for Grpc {
    async fn set_reminder(&self, request: Request<v1::SetReminderRequest>) -> Reply<v1::Schedule> {
        let (caller, v1::SetReminderRequest { text, when, idempotency_key }) = open(request)?;
        let set = self.runtime.plan(&caller, Plan::Reminder { text, when }, idempotency_key).await;
        Ok(Response::new(schedule(&self.runtime, &set.map_err(wire::status)?, usize::MAX)))
    }

    async fn set_job(&self, request: Request<v1::SetJobRequest>) -> Reply<v1::Schedule> {
        let (caller, v1::SetJobRequest { request, cron, catch_up, schedule_id, idempotency_key }) =
            open(request)?;
        let wait = || {
            parse_duration(&catch_up)
                .ok_or_else(|| wire::invalid("catching up takes a length of time, such as 3h"))
        };
        let catch_up = (!catch_up.is_empty()).then(wait).transpose()?;
        let plan = Plan::Job { request, cron, catch_up, id: parse_if_given(&schedule_id)? };
        let set = self.runtime.plan(&caller, plan, idempotency_key).await;
        Ok(Response::new(schedule(&self.runtime, &set.map_err(wire::status)?, usize::MAX)))
    }

    async fn list(&self, request: Request<v1::ListSchedulesRequest>) -> Reply<v1::ListSchedulesResponse> {
        let schedules = self.runtime.schedules(&open(request)?.0).await.map_err(wire::status)?;
        let schedules = schedules.iter().map(|it| schedule(&self.runtime, it, 1)).collect();
        Ok(Response::new(v1::ListSchedulesResponse { schedules }))
    }

    async fn cancel(&self, request: Request<v1::ScheduleRequest>) -> Reply<v1::Schedule> {
        self.steer(request, Steering::Cancel).await
    }

    async fn pause(&self, request: Request<v1::ScheduleRequest>) -> Reply<v1::Schedule> {
        self.steer(request, Steering::Pause).await
    }

    async fn resume(&self, request: Request<v1::ScheduleRequest>) -> Reply<v1::Schedule> {
        self.steer(request, Steering::Resume).await
    }

    async fn run(&self, request: Request<v1::RunJobRequest>) -> Reply<v1::Turn> {
        let (caller, request) = open(request)?;
        let turn = self.runtime.run_now(&caller, parse(&request.schedule_id)?, request.idempotency_key).await;
        Ok(Response::new(wire::turn(&self.runtime, &turn.map_err(wire::status)?)))
    }
}

impl Grpc {
    async fn steer(&self, request: Request<v1::ScheduleRequest>, steering: Steering) -> Reply<v1::Schedule> {
        let (caller, request) = open(request)?;
        let steered = self.runtime.steer(&caller, parse(&request.schedule_id)?, steering).await;
        Ok(Response::new(schedule(&self.runtime, &steered.map_err(wire::status)?, usize::MAX)))
    }
}
