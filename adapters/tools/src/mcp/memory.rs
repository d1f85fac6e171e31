//! A server's last list of tools, kept so that no turn has to wait for its start.

use std::fs;

use cos_engine::log::files;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::{Listed, McpConfig, Transport};

#[derive(Serialize, Deserialize)]
struct Memory {
    /// A digest, since a command or a URL can hold a credential.
    server: Vec<u8>,
    tools: Vec<Listed>,
}

/// Nothing if the file is absent, damaged, or about another server that had this name.
pub fn recall(config: &McpConfig) -> Option<Vec<Listed>> {
    let memory: Memory = serde_json::from_slice(&fs::read(&config.list_file).ok()?).ok()?;
    (memory.server == identity(config)).then_some(memory.tools)
}

pub fn keep(config: &McpConfig, tools: &[Listed]) -> Result<(), Box<dyn std::error::Error>> {
    let memory = Memory { server: identity(config), tools: tools.into() };
    config.list_file.parent().map_or(Ok(()), files::create_folder)?;
    Ok(files::write_atomically(&config.list_file, &serde_json::to_vec(&memory)?)?)
}

fn identity(config: &McpConfig) -> Vec<u8> {
    let text = match &config.transport {
        Transport::Stdio(launch) => launch.command.join("\0"),
        Transport::Http(remote) => remote.url.as_str().to_owned(),
    };
    digest(&SHA256, text.as_bytes()).as_ref().into()
}
