use std::{
    fs::File,
    io::{self, IsTerminal, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use cos_proto::v1::{AttachmentVariant, ReadAttachmentRequest};

use crate::{
    home::Home,
    session::Session,
    show::{self, Out},
};

#[derive(Args)]
pub struct Attachment {
    id: String,
    /// A new file to save it in, rather than standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Which size of a picture
    #[arg(long, default_value = "phone")]
    size: Size,
}

#[derive(Clone, Copy, ValueEnum)]
enum Size {
    Phone,
    Thumb,
    Lens,
}

impl Attachment {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let variant = match self.size {
            Size::Phone => AttachmentVariant::Unspecified,
            Size::Thumb => AttachmentVariant::Thumb,
            Size::Lens => AttachmentVariant::Lens,
        };
        let request = ReadAttachmentRequest { attachment_id: self.id, variant: variant.into() };
        let read =
            Session::manage(home, out, async |client| Ok(client.attachments().read(request.clone()).await?));
        let content = read.await?.into_inner();
        let text = content.media_type.starts_with("text/").then(|| String::from_utf8_lossy(&content.data));
        let json = || {
            let mut about = show::turn::attachment(&content.attachment.clone().unwrap_or_default());
            about["text"] = text.as_deref().into();
            about
        };
        if let Some(path) = &self.output {
            let saved = File::create_new(path).and_then(|mut file| file.write_all(&content.data));
            saved.with_context(|| format!("cannot write {}", path.display()))?;
            out.print(json, || format!("Saved {} as {}.", content.media_type, path.display()))?;
        } else if out.is_json || text.is_some() {
            out.print(json, || text.as_deref().unwrap_or_default().into())?;
        } else {
            ensure!(!io::stdout().is_terminal(), "that is a picture; save it with --output FILE");
            io::stdout().write_all(&content.data)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
