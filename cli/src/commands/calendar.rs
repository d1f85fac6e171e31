use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use cos_engine::local;
use cos_proto::v1;
use jiff::{Timestamp, civil, tz::TimeZone};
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
                let request = v1::GetWelcomeRequest::default();
                let card = session.persist(async |it| Ok(it.days().get_welcome(request).await?)).await?;
                return show_card(&card.into_inner(), &zone, out);
            }
            let agenda = session.persist(async |it| Ok(it.days().get_agenda(request.clone()).await?));
            let agenda = agenda.await?.into_inner();
            agenda.events.iter().try_for_each(show)?;
            agenda.problems.iter().for_each(|problem| aside!("{}", safe::text(problem)));
            if agenda.events.is_empty() && !agenda.has_gaps {
                let now = Timestamp::now().to_zoned_datetime(zone.clone());
                let period = local::period(&request.from, &request.to, &now)?;
                let is_midnight = |it: &Timestamp| zone.to_datetime(*it).time() == civil::Time::MIN;
                let is_whole_days = [period.start, period.end].iter().all(is_midnight);
                aside!("No events: {}.", local::span(&period, is_whole_days, &zone));
            }
            Ok(if agenda.has_gaps { ExitCode::FAILURE } else { ExitCode::SUCCESS })
        })
        .await
    }
}

fn show_card(card: &v1::Welcome, zone: &TimeZone, out: Out) -> Result<ExitCode> {
    let v1::Welcome { next_event, weather, problems } = card;
    let json = || {
        let weather = weather.as_ref().map(
            |it| json!({ "temperature": it.temperature, "description": it.description, "place": given(&it.place) }),
        );
        json!({ "next_event": next_event.as_ref().map(days::event_json), "weather": weather, "problems": problems })
    };
    let event = match next_event {
        Some(event) => days::event(event, zone),
        None if problems.is_empty() => "No event was found in the next 24 hours.".into(),
        None => "The next event is not known.".into(),
    };
    let weather = weather.as_ref().map(|it| format!("\n{} {} {}", it.temperature, it.description, it.place));
    out.print(json, || format!("{event}{}", weather.unwrap_or_default().trim_end()))?;
    problems.iter().for_each(|problem| aside!("{}", safe::text(problem)));
    Ok(if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
