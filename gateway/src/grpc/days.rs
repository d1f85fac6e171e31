use cos_actors::Caller;
use cos_engine::{
    ids::ScheduleId,
    refusal::Refusal,
    schedule::{Brief, brief::Source},
};
use cos_proto::v1::{self, days_server::Days};
use tonic::{Request, Response};

use super::{Grpc, Reply, open};
use crate::wire::{self, days::appointment};

#[tonic::async_trait]
impl Days for Grpc {
    async fn get_agenda(&self, request: Request<v1::GetAgendaRequest>) -> Reply<v1::Agenda> {
        let (caller, request) = open(request)?;
        let agenda = self.runtime.agenda(&caller, &request.from, &request.to).await.map_err(wire::status)?;
        let events = agenda.events.into_iter().map(appointment).collect();
        Ok(Response::new(v1::Agenda { events, problems: agenda.problems, has_gaps: agenda.has_gaps }))
    }

    async fn get_welcome(&self, request: Request<v1::GetWelcomeRequest>) -> Reply<v1::Welcome> {
        let (caller, request) = open(request)?;
        let welcome = self
            .runtime
            .welcome(&caller, request.latitude.zip(request.longitude))
            .await
            .map_err(wire::status)?;
        Ok(Response::new(v1::Welcome {
            next_event: welcome.next_event.map(|(event, _)| appointment(event)),
            problems: welcome.problems,
            weather: welcome.weather.map(|it| v1::Weather {
                temperature: it.temperature,
                description: it.description,
                place: it.place,
            }),
        }))
    }

    async fn get_brief(&self, request: Request<v1::GetBriefRequest>) -> Reply<v1::Brief> {
        self.brief(&open(request)?.0).await
    }

    async fn change_brief(&self, request: Request<v1::BriefSettings>) -> Reply<v1::Brief> {
        let (caller, settings) = open(request)?;
        self.runtime.change_brief(&caller, |brief| change(brief, settings)).await.map_err(wire::status)?;
        self.brief(&caller).await
    }

    async fn run_brief(&self, request: Request<v1::RunBriefRequest>) -> Reply<v1::Turn> {
        let (caller, request) = open(request)?;
        let turn = self.runtime.run_now(&caller, ScheduleId::BRIEF, request.idempotency_key).await;
        Ok(Response::new(wire::turn(&self.runtime, &turn.map_err(wire::status)?)))
    }
}

impl Grpc {
    async fn brief(&self, caller: &Caller) -> Reply<v1::Brief> {
        let briefing = self.runtime.briefing(caller).await.map_err(wire::status)?;
        Ok(Response::new(wire::days::brief(&self.runtime, &briefing)))
    }
}

fn change(brief: &mut Brief, settings: v1::BriefSettings) -> Result<(), Refusal> {
    let v1::BriefSettings {
        enabled,
        time,
        days,
        timezone,
        catch_up_minutes,
        model,
        sources,
        skill,
        custom,
        closing,
    } = settings;
    brief.enabled = enabled.unwrap_or(brief.enabled);
    brief.catch_up_minutes = catch_up_minutes.unwrap_or(brief.catch_up_minutes);
    time.map_or(Ok(()), |time| brief.set_time(&time))?;
    if !days.is_empty() {
        brief.set_days(&days)?;
    }
    if !sources.is_empty() {
        brief.sources = sources.iter().map(|name| Source::parse(name)).collect::<Result<_, _>>()?;
    }
    if let Some(zone) = timezone {
        brief.zone = Some(zone).filter(|it| !it.is_empty());
    }
    let texts = [
        (&mut brief.model, model),
        (&mut brief.skill, skill),
        (&mut brief.custom, custom),
        (&mut brief.closing, closing),
    ];
    for (text, given) in texts {
        given.into_iter().for_each(|given| *text = given);
    }
    Ok(())
}
