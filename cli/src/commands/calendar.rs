use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use cos_proto::v1;
use serde_json::json;

use crate::{
    config::Config,
    home::Home,
    hosting::Purpose,
    session::Session,
    show::{Out, days, given, safe},
};

#[derive(Args)]
pub struct Calendar {
    /// The first day or a time: 2027-01-08, "2027-01-08 14:00", tomorrow, friday [default: today]
    from: Option<String>,
    /// The last day or a time [default: the end of that day]
    to: Option<String>,
    /// Show the welcome card instead: the next event, and the weather
    #[arg(long, conflicts_with = "from")]
    next: bool,
}

impl Calendar {
    /// It fails if a calendar could not be read, after it has shown the others.
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let zone = Config::load(home)?.time_zone()?;
        let request =
            v1::GetAgendaRequest { from: self.from.unwrap_or_default(), to: self.to.unwrap_or_default() };
        let show =
            |event: &v1::Appointment| out.print(|| days::event_json(event), || days::event(event, &zone));
        Session::run(home, Purpose::RunTurns, out.without_questions(), async |session| {
            if self.next {
                let card = session.persist(async |it| Ok(it.days().get_welcome(v1::GetWelcomeRequest::default()).await?));
                let v1::Welcome { next_event, weather } = card.await?.into_inner();
                let weather_json = |it: &v1::Weather| json!({ "temperature": it.temperature, "description": it.description, "place": given(&it.place) });
                let json = || json!({ "next_event": next_event.as_ref().map(days::event_json), "weather": weather.as_ref().map(weather_json) });
                let event = next_event.as_ref().map_or("No event was found in the next 24 hours.".into(), |it| days::event(it, &zone));
                let weather = weather.as_ref().map(|it| format!("\n{} {} {}", it.temperature, it.description, it.place));
                out.print(json, || format!("{event}{}", weather.unwrap_or_default().trim_end()))?;
                return Ok(ExitCode::SUCCESS);
            }
            let agenda = session.persist(async |it| Ok(it.days().get_agenda(request.clone()).await?)).await?.into_inner();
            agenda.events.iter().try_for_each(show)?;
            agenda.problems.iter().for_each(|problem| aside!("{}", safe::text(problem)));
            if agenda.events.is_empty() && agenda.problems.is_empty() {
                aside!("No events.");
            }
            Ok(if agenda.has_gaps { ExitCode::FAILURE } else { ExitCode::SUCCESS })
        })
        .await
    }
}
