use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use cos_proto::v1::{self, person::Address};
use serde_json::json;

use crate::{
    home::Home,
    session::Session,
    show::{Out, given},
};

#[derive(Args)]
pub struct People {
    /// A name, a number or an address. Without one, everybody is listed
    name: Vec<String>,
}

impl People {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        let request = v1::FindPeopleRequest { name: self.name.join(" ") };
        let find =
            async |client: &crate::client::Client| Ok(client.memory().find_people(request.clone()).await?);
        let people = Session::manage(home, out, find).await?.into_inner().people;
        for person in &people {
            let all = |addresses: &[Address]| {
                Vec::from_iter(
                    addresses.iter().map(|it| json!({ "value": it.value, "label": given(&it.label) })),
                )
            };
            let json = || {
                json!({
                    "name": person.name, "aliases": person.aliases, "organisation": given(&person.organisation),
                    "phones": all(&person.phones), "emails": all(&person.emails), "sources": person.sources,
                    "tainted": person.tainted,
                })
            };
            let addresses =
                person.phones.iter().chain(&person.emails).map(|it| format!("\n  {} {}", it.value, it.label));
            out.print(json, || {
                format!("{}  ({}){}", person.name, person.sources.join(", "), String::from_iter(addresses))
            })?;
        }
        if people.is_empty() {
            aside!(
                "Nobody was found. People are the notes in people/, and the .vcf files anywhere in the notes."
            );
        }
        Ok(ExitCode::SUCCESS)
    }
}
