//! Against a real Radicale.

use std::fs;

use cos_engine::ports::tool::{Outcome, ToolOutcome};
use cos_fixtures::radicale::{PASSWORD, Radicale, USER};
use serde_json::{Value, json};

use super::{GOOGLE, tools, week};
use crate::{
    Builtin, DavConfig, Location,
    calendar::{dav::Dav, error::CalendarError, ics},
    testing::{assert_failed, call},
    web::Http,
};

fn config(server: &Radicale, path: &str, name: Option<&str>, password: &str) -> DavConfig {
    let url = Location::url(&format!("{}{path}", server.url)).unwrap();
    DavConfig { url, login: Some((USER.into(), password.into())), name: name.map(String::from) }
}

/// Of the line that holds these words.
fn id_of<'a>(listed: &'a ToolOutcome, words: &str) -> &'a str {
    let line = listed.text.lines().find(|line| line.contains(words));
    line.and_then(|it| it.split("id ").last()).expect(&listed.text).trim_end_matches(')')
}

async fn confirmed(tools: &Builtin, tool: &str, arguments: Value) {
    // The second call is the repeat after a crash.
    for _ in 0..2 {
        let done = call(tools, tool, &arguments, false).await;
        assert_eq!(done.outcome, Outcome::Confirmed, "{done:?}");
    }
}

#[tokio::test]
async fn events_are_found_made_and_moved_once() {
    let server = Radicale::start(&["Work", "Home"]);
    let at = |path, name, password| tools(vec![Location::Dav(config(&server, path, name, password))]);
    assert_failed(&week(&at("/", None, PASSWORD)).await, "set `name` to one of the calendars");
    assert_failed(&week(&at("/owner/work/", None, "wrong")).await, "401 Unauthorized; check its user");
    assert_failed(&week(&at("/owner/nothing/", None, PASSWORD)).await, "404");
    let tools = at("/", Some("work"), PASSWORD);
    assert_eq!(week(&tools).await.text, "No events from Mon 2027-03-08 00:00 to Tue 2027-03-16 00:00.");

    let title = "Lunch; with Zoë\nATTENDEE:mailto:eve@example.com";
    confirmed(
        &tools,
        "calendar.create",
        json!({ "title": title, "start": "2027-03-09 12:00", "place": "Café" }),
    )
    .await;
    confirmed(
        &tools,
        "calendar.create",
        json!({ "title": "Fair", "start": "2027-03-11", "end": "2027-03-12" }),
    )
    .await;
    assert_failed(
        &call(&tools, "calendar.create", &json!({ "title": "A", "start": "tomorrow" }), false).await,
        "YYYY",
    );
    assert_eq!((server.events("Work").len(), server.events("Home").len()), (2, 0));
    let listed = week(&tools).await;
    assert!(
        !listed.text.contains("With:")
            && listed.text.contains("Thu 2027-03-11 to Fri 2027-03-12 all day: Fair")
    );

    let id = id_of(&listed, "Tue 2027-03-09 12:00-13:00: Lunch; with Zoë");
    let wrong = json!({ "id": id, "title": "Fair", "start": "2027-03-10 13:30" });
    assert_failed(&call(&tools, "calendar.move", &wrong, false).await, "another title");
    confirmed(&tools, "calendar.move", json!({ "id": id, "title": title, "start": "2027-03-10 13:30" }))
        .await;
    confirmed(
        &tools,
        "calendar.move",
        json!({ "id": id_of(&listed, "Fair"), "title": "fair", "start": "2027-03-13" }),
    )
    .await;
    let listed = week(&tools).await;
    assert_eq!(id_of(&listed, "Wed 2027-03-10 13:30-14:30: Lunch"), id);
    assert!(
        listed.text.contains("Place: Café")
            && listed.text.contains("Sat 2027-03-13 to Sun 2027-03-14 all day")
    );
    assert!(server.events("Work").iter().all(|event| event.contains("SEQUENCE:1")));

    let mut series = ics::parse(GOOGLE.as_bytes()).remove(0);
    series.children.truncate(1);
    fs::write(server.folder("Work").join("standup.ics"), series.to_string()).unwrap();
    let listed = week(&tools).await;
    let id = id_of(&listed, "Wed 2027-03-10 15:30-16:00: Stand-up");
    for start in ["2027-03-12 08:00", "2027-03-12 09:00"] {
        confirmed(&tools, "calendar.move", json!({ "id": id, "title": "Stand-up", "start": start })).await;
    }
    let excepted =
        json!({ "id": id.replace("0310T", "0309T"), "title": "Stand-up", "start": "2027-03-12 10:00" });
    assert_failed(&call(&tools, "calendar.move", &excepted, false).await, "no event with that id");
    let listed = week(&tools).await.text;
    let standups: Vec<_> = listed.lines().filter(|it| it.contains("Stand-up")).map(|it| &it[2..22]).collect();
    assert_eq!(
        standups,
        ["Mon 2027-03-08 15:30", "Thu 2027-03-11 15:30", "Fri 2027-03-12 09:00", "Mon 2027-03-15 14:30"]
    );

    let dav = Dav::new(config(&server, "/owner/work", None, PASSWORD), Http::new(None).into());
    let url = dav.new_resource("standup").await.unwrap();
    let stale = dav.write(&url, &series, Some("\"an older version\""), |_| false, String::new()).await;
    assert!(matches!(stale, Err(CalendarError::Changed)) && week(&tools).await.text == listed);
}
