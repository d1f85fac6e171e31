use std::process::ExitCode;

use anyhow::Result;
use cos_proto::v1;
use serde_json::json;

use crate::{
    home::Home,
    hosting::Purpose,
    session::Session,
    show::{Out, word},
};

pub async fn run(home: &Home, out: Out) -> Result<ExitCode> {
    let list = Session::run(home, Purpose::RunTurns, out.without_questions(), async |session| {
        session.persist(async |client| Ok(client.control().list_tools(v1::ListToolsRequest {}).await?)).await
    });
    let list = list.await?.into_inner();
    for tool in &list.tools {
        let (class, stance) =
            (word(tool.class().as_str_name(), "TOOL_CLASS_"), word(tool.stance().as_str_name(), "STANCE_"));
        out.print(
            || json!({ "name": tool.name, "bound": true, "class": class, "policy": stance, "description": tool.description }),
            || format!("{:32} {class:11} {stance}", tool.name.escape_debug().to_string()),
        )?;
    }
    for v1::UnboundTool { name, reason } in &list.unbound {
        out.print(
            || json!({ "name": name, "bound": false, "reason": reason }),
            || format!("{:32} not bound: {reason}", name.escape_debug().to_string()),
        )?;
    }
    Ok(ExitCode::SUCCESS)
}
