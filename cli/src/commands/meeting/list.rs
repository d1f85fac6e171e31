use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use cos_proto::v1;

use crate::{
    client::Client,
    config::Config,
    home::Home,
    recording::Spool,
    session::Session,
    show::{Out, meeting},
};

#[derive(Args)]
pub struct List {
    /// Only those that are not saved
    #[arg(long)]
    unsaved: bool,
    /// How many to show
    #[arg(long, default_value_t = 20)]
    limit: u32,
}

impl List {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let meetings =
            Session::manage(home, out, async |client| latest(client, self.limit, self.unsaved).await).await?;
        let zone = Config::load(home)?.time_zone()?;
        meetings
            .iter()
            .try_for_each(|it| out.print(|| meeting::brief_json(it), || meeting::row(it, &zone)))?;
        if let Some(remark) = Spool::remark(home)? {
            aside!("{remark}");
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub(super) async fn latest(client: &Client, count: u32, unsaved: bool) -> Result<Vec<v1::Meeting>> {
    let (mut meetings, mut request) =
        (Vec::new(), v1::ListMeetingsRequest { limit: count, before: 0, unsaved });
    while request.limit > 0 {
        let page = client.meetings().list(request).await?.into_inner();
        request.before = page.next_before;
        request.limit = if page.next_before == 0 { 0 } else { request.limit - page.meetings.len() as u32 };
        meetings.extend(page.meetings);
    }
    Ok(meetings)
}
