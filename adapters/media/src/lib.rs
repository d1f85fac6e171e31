//! Documents, photos and video behind the media port.
//!
//! All but plain text is read in a child process with bounds on its memory and time, so that no
//! file can crash or stall the server.

mod format;
pub mod limits;
mod pdf;
mod pdf_form;
mod picture;
mod text;
mod video;
pub mod worker;

use std::{path::PathBuf, process::Stdio};

use async_trait::async_trait;
use cos_engine::{
    codec,
    ports::media::{Converted, Converter},
};
use tokio::{io::AsyncWriteExt, process::Command, sync::Semaphore, task::spawn_blocking, time::timeout};

use crate::format::Format;

pub struct Media {
    /// It calls [`worker::serve`] when it is given [`worker::COMMAND`].
    program: PathBuf,
    seats: Semaphore,
}

impl Media {
    pub fn new(program: PathBuf) -> Self {
        Self { program, seats: Semaphore::new(limits::CONVERSIONS_AT_ONCE) }
    }

    async fn in_a_child(&self, bytes: Vec<u8>) -> std::io::Result<Option<Result<Converted, String>>> {
        let inherited =
            ["PATH", "TMPDIR", "HOME", "COS_HOME"].map(|name| Some((name, std::env::var_os(name)?)));
        let mut command = Command::new(&self.program);
        command.arg(worker::COMMAND).env_clear().envs(inherited.into_iter().flatten()).kill_on_drop(true);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        // It reads all of its input before it writes.
        if let Some(mut input) = child.stdin.take() {
            input.write_all(&bytes).await?;
        }
        Ok(codec::decode(&child.wait_with_output().await?.stdout).ok())
    }
}

#[async_trait]
impl Converter for Media {
    async fn convert(&self, name: &str, bytes: Vec<u8>) -> Result<Converted, String> {
        let _seat = self.seats.acquire().await.map_err(|cause| cause.to_string())?;
        if Format::of(&bytes)? == Format::Text {
            let name = name.to_owned();
            return spawn_blocking(move || text::convert(&name, &bytes))
                .await
                .map_err(|cause| cause.to_string())?;
        }
        match timeout(limits::CONVERSION, self.in_a_child(bytes)).await {
            Ok(Ok(Some(converted))) => converted,
            Ok(Ok(None)) => {
                Err("it is damaged, or unpacks to more than cos has room for; export it again".into())
            }
            Ok(Err(cause)) => Err(format!("the process that reads it failed: {cause}")),
            Err(_) => {
                Err(format!("reading it took over {} s; send a part of it", limits::CONVERSION.as_secs()))
            }
        }
    }

    fn takes_video(&self) -> bool {
        video::is_possible()
    }
}
