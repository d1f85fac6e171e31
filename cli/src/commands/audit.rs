use std::{
    io::{self, BufWriter, Stdout, Write},
    process::ExitCode,
};

use anyhow::{Result, bail, ensure};
use clap::Args;
use cos_engine::{ids::EndpointId, ports::tool::Class, turn::Status};
use cos_gateway::wire;
use cos_proto::v1::ReadAuditRequest;
use cos_replay::{
    audit::{self, Actions, Kind, Scan, Timeline, Usage, View},
    source::{CleanStop, Source, TurnName},
};
use jiff::tz::TimeZone;
use tonic::{Response, Streaming};

use crate::{
    client::{self, Client},
    config::Config,
    home::Home,
    review::{Log, POLL_INTERVAL, Period, Subject, persist},
    show::{
        self, Out,
        audit::{Listed, Page},
        csv,
    },
};

/// A filter can be given several times, or with commas, and any of its values will then do.
#[derive(Args)]
pub struct Audit {
    /// Show each write that was done or attempted, who allowed it, and what came of it
    #[arg(long, conflicts_with_all = ["usage", "kind"])]
    actions: bool,
    /// Show tokens, cost and latency, by day and model
    #[arg(long, conflicts_with_all = ["tool", "class", "outcome", "kind", "follow", "unseal"])]
    usage: bool,
    #[command(flatten)]
    period: Period,
    /// One turn, by its id or number, with its gates and the restarts meanwhile
    #[arg(long)]
    turn: Option<TurnName>,
    /// What was done for this endpoint, or by it
    #[arg(long, value_delimiter = ',')]
    endpoint: Vec<EndpointId>,
    /// The calls of a tool, such as phone.send_sms, phone or send_sms
    #[arg(long, value_delimiter = ',')]
    tool: Vec<String>,
    /// The calls of a class, such as send
    #[arg(long, value_delimiter = ',', value_parser = audit::class)]
    class: Vec<Class>,
    /// The calls with an outcome, such as unknown, in the end or in any attempt
    #[arg(long, value_delimiter = ',', value_parser = audit::outcome)]
    outcome: Vec<Status>,
    /// The events of a kind, such as turn.call_started, turn or call_started
    #[arg(long, value_delimiter = ',')]
    kind: Vec<Kind>,
    /// Go on as events come, across restarts
    #[arg(long, short, conflicts_with_all = ["until", "bundle"])]
    follow: bool,
    /// Print a table that is safe to open in a spreadsheet
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Show the words, arguments and results too
    #[arg(long)]
    unseal: bool,
    #[command(flatten)]
    subject: Subject,
}

type Opened<T> = Result<Response<Streaming<T>>, tonic::Status>;

impl Audit {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        ensure!(!(self.csv && out.is_json), "choose one of --csv and --json");
        let zone = Config::load(home)?.time_zone()?;
        let mut run = Run::new(&self, home, out, zone.clone())?;
        if self.actions {
            run.list(Actions::default, wire::audit::action, async |it, ask| it.audit().actions(ask).await)
                .await?;
        } else if self.usage {
            let view = || Usage::new(zone.clone());
            run.list(view, wire::audit::usage, async |it, ask| it.audit().usage(ask).await).await?;
        } else {
            run.list(Timeline::default, wire::audit::entry, async |it, ask| it.audit().read(ask).await)
                .await?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn request(&self, zone: &TimeZone) -> Result<ReadAuditRequest> {
        fn words(values: &[impl ToString]) -> Vec<String> {
            values.iter().map(|value| value.to_string().trim().into()).collect()
        }
        let (since, until) = self.period.resolve(zone)?;
        Ok(ReadAuditRequest {
            after: 0,
            since: since.map(wire::timestamp),
            until: until.map(wire::timestamp),
            turn: self.turn.map(|turn| turn.to_string()).unwrap_or_default(),
            endpoints: words(&self.endpoint),
            tools: words(&self.tool),
            classes: words(&self.class),
            outcomes: words(&self.outcome),
            kinds: words(&self.kind),
            follow: self.follow,
            unseal: self.unseal,
        })
    }
}

struct Run<'a> {
    audit: &'a Audit,
    home: &'a Home,
    out: Out,
    /// Its `after` is the latest event shown, from which a follower goes on.
    request: ReadAuditRequest,
    page: Page,
    screen: BufWriter<Stdout>,
    is_empty: bool,
}

impl<'a> Run<'a> {
    fn new(audit: &'a Audit, home: &'a Home, out: Out, zone: TimeZone) -> Result<Self> {
        let (request, screen) = (audit.request(&zone)?, BufWriter::with_capacity(1 << 16, io::stdout()));
        Ok(Self { audit, home, out, request, page: Page::new(zone, audit.unseal), screen, is_empty: true })
    }

    async fn list<V: View, T: Listed>(
        &mut self,
        view: impl Fn() -> V,
        to_wire: fn(V::Row) -> T,
        ask: impl AsyncFn(&Client, ReadAuditRequest) -> Opened<T>,
    ) -> Result<()> {
        if self.audit.csv {
            writeln!(self.screen, "{}", T::COLUMNS.join(","))?;
        }
        loop {
            let written = CleanStop::last_write(&self.home.layout)?;
            let has_finished =
                persist(async || match self.audit.subject.open(self.home, self.audit.unseal).await? {
                    Log::Served(client) => self.receive(ask(&client, self.request.clone()).await).await,
                    Log::Here(log) => self.scan(&*log, view(), to_wire),
                })
                .await?;
            if has_finished || !self.audit.follow {
                return self.close();
            }
            self.screen.flush()?;
            tokio::time::sleep(POLL_INTERVAL).await;
            while self.home.try_pause()?.is_ok() && CleanStop::last_write(&self.home.layout)? == written {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        }
    }

    /// This and [`Self::receive`] say whether there is nothing left to follow.
    fn scan<V: View, T: Listed>(
        &mut self,
        log: &dyn Source,
        view: V,
        to_wire: fn(V::Row) -> T,
    ) -> Result<bool> {
        let mut scan = Scan::new(log, wire::audit::query(&self.request)?, view)?;
        loop {
            scan.advance(log)?.into_iter().try_for_each(|row| self.show(&to_wire(row)))?;
            if scan.has_caught_up() {
                return Ok(scan.has_finished());
            }
        }
    }

    async fn receive<T: Listed>(&mut self, opened: Opened<T>) -> Result<bool> {
        match self.show_all(opened).await {
            Err(error) if client::is_disconnect(&error) && self.audit.follow => Ok(false),
            Err(error) if client::is_disconnect(&error) && !self.is_empty => {
                bail!("the server stopped before the end of the list; run the command again")
            }
            shown => shown.map(|()| true),
        }
    }

    async fn show_all<T: Listed>(&mut self, opened: Opened<T>) -> Result<()> {
        let mut rows = opened?.into_inner();
        while let Some(row) = rows.message().await? {
            self.show(&row)?;
            if self.audit.follow {
                self.screen.flush()?;
            }
        }
        Ok(())
    }

    fn show<T: Listed>(&mut self, row: &T) -> io::Result<()> {
        (self.request.after, self.is_empty) = (self.request.after.max(row.seq()), false);
        if self.audit.csv {
            return writeln!(self.screen, "{}", csv::row(T::COLUMNS, &row.json()));
        }
        self.out.write(&mut self.screen, || row.json(), || row.words(&mut self.page))
    }

    fn close(&mut self) -> Result<()> {
        if let Some(footer) = self.page.footer() {
            writeln!(self.screen, "{footer}")?;
        }
        self.screen.flush()?;
        if self.is_empty && !self.out.is_json {
            let bound = |word, time: Option<_>| {
                time.map(|_| {
                    format!(" {word} {}", show::local_time(time, &self.page.zone, "%a %Y-%m-%d %H:%M"))
                })
            };
            let period = [bound("since", self.request.since), bound("until", self.request.until)];
            eprintln!("Nothing matches{}.", period.into_iter().flatten().collect::<String>());
        }
        Ok(())
    }
}
