use std::process::ExitCode;

use anyhow::Result;
use cos_proto::v1;
use serde_json::json;

use crate::{home::Home, session::Session, show::Out};

pub async fn run(home: &Home, out: Out) -> Result<ExitCode> {
    let listed = Session::manage(home, out, async |client| {
        Ok(client.memory().list_skills(v1::ListSkillsRequest {}).await?)
    });
    let skills = listed.await?.into_inner().skills;
    for v1::Skill { name, description } in &skills {
        out.print(
            || json!({ "name": name, "description": description }),
            || format!("/{name}  {description}"),
        )?;
    }
    if skills.is_empty() {
        aside!(
            "There are no skills. Each is a file, {}.",
            home.root().join("skills/NAME/SKILL.md").display()
        );
    }
    Ok(ExitCode::SUCCESS)
}
