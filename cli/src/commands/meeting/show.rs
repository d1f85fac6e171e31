use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use cos_proto::v1::{self, MeetingFormat};

use crate::{
    home::Home,
    session::Session,
    show::{Out, meeting},
};

#[derive(Args)]
pub struct Show {
    id: String,
    #[arg(long, value_enum, default_value = "markdown")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    #[value(alias = "md")]
    Markdown,
    Text,
    Srt,
    Vtt,
}

impl Show {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let format = match self.format {
            Format::Markdown => MeetingFormat::Unspecified,
            Format::Text => MeetingFormat::Text,
            Format::Srt => MeetingFormat::Srt,
            Format::Vtt => MeetingFormat::Vtt,
        };
        let get = v1::GetMeetingRequest { meeting_id: self.id.clone(), with_text: out.is_json, wait: false };
        let export = v1::ExportMeetingRequest { meeting_id: self.id, format: format.into() };
        let (shown, text) = Session::manage(home, out, async |client| {
            let shown = client.meetings().get(get.clone()).await?.into_inner();
            Ok((shown, client.meetings().export(export.clone()).await?.into_inner().text))
        })
        .await?;
        ensure!(shown.state() != v1::MeetingState::Forgotten, "meeting {} was forgotten", shown.meeting_id);
        let json = || {
            let mut json = meeting::json(&shown);
            json["text"] = text.as_str().into();
            json
        };
        out.print(json, || text.strip_suffix('\n').unwrap_or(&text).into())?;
        Ok(meeting::remark(&shown))
    }
}
