use std::fs;

use cos_fixtures::{
    radicale::{PASSWORD, Radicale},
    site::{Site, response},
};
use serde_json::json;

use super::with_calendar;
use crate::{glasses::App, harness::*};

#[test]
fn the_model_sees_invitations_as_outside_text_and_never_a_secret_address() {
    let site = Site::start(|_, _| response(503, "content-type: text/plain", ""));
    let (mut home, address) = (with_calendar(home()), site.url("/ical/private-0123456789abcdef/basic.ics"));
    home.set_variable("FAMILY_CALENDAR", &address);
    let work = fs::read_to_string(home.path("config.toml")).unwrap();
    home.configure(|_| work + "[calendars.family]\nurl_env = \"FAMILY_CALENDAR\"\n");
    home.ask(&format!("{address}\ncall calendar_list {{\"to\":\"2d\"}}"));
    let request = home.model.wait_for_request(2);
    let shown = request.tool_results()[0];
    assert!(shown.starts_with("Failed.\n<outside>\nCalendar family: its server answered 503"), "{shown}");
    assert!(
        shown.contains("Pricing with Zoë (calendar work)") && shown.matches("</outside>").count() == 1,
        "{shown}"
    );
    assert!(!request.body.to_string().contains("private-0123"));

    let listed =
        home.run(&["--json", "calendar", "today", "2d"]).failed("Calendar family: its server answered 503");
    assert!(listed.stdout.contains("Pricing with Zoë") && !listed.stdout.contains('\x1b'));
}

#[test]
fn an_event_is_booked_after_its_gate_and_confirmed() {
    let (server, mut home) = (Radicale::start(&["Work"]), home());
    home.set_variable("DAV_PASSWORD", PASSWORD);
    let keys = format!("caldav = \"{}\"\nuser = \"owner\"\npassword_env = \"DAV_PASSWORD\"\n", server.url);
    home.configure(|usual| format!("{usual}[calendars.work]\n{keys}"));
    let turn = home.ask(r#"call calendar_create {"title":"Dentist","start":"2027-03-09 08:00"}"#);
    assert_eq!((turn["receipts"][0]["class"].as_str(), server.events("Work").len()), (Some("book"), 0));
    assert_eq!(statuses(&answer(&home, &["approve"], &turn)), ["confirmed"]);
    let listed = home.run(&["calendar", "2027-03-09"]).succeeded();
    assert_eq!(listed.stdout, "Tue 2027-03-09 08:00-09:00  Dentist  (work)\n");
}

#[test]
fn the_welcome_card_has_the_next_event_and_weather_only_once_switched_on() {
    let forecast = json!({ "current": { "temperature_2m": 13.6, "weather_code": 61 } }).to_string();
    let site = Site::start(move |_, _| response(200, "content-type: application/json", &forecast));
    let home = with_calendar(home());
    let card = |query: &str| {
        let server = home.serve();
        App::of(&home, &server).see(&format!("welcome-context{query}"))
    };
    let plain = card("?lat=38.7223&lon=-9.1393");
    assert!(plain["nextEvent"]["title"] == "Pricing with Zoë" && plain.get("weather").is_none());
    assert!((80..=90).contains(&plain["nextEvent"]["inMinutes"].as_u64().unwrap()));

    let weather = format!(
        "[weather]\nurl = \"{}\"\nlatitude = 38.7\nlongitude = -9.1\nplace = \"Lisbon\"\n",
        site.url("/v1/forecast")
    );
    home.configure(|usual| usual + &weather);
    assert_eq!(
        card("?lat=52.5163&lon=13.3777")["weather"],
        json!({ "temp": "14°C", "desc": "Rain", "location": "" })
    );
    assert!(site.requests()[0].starts_with("GET /v1/forecast?latitude=52.5&longitude=13.4&current="));
    assert_eq!(home.json(&["calendar", "--next"])["weather"]["place"], "Lisbon");
}

#[test]
fn a_faulty_section_names_its_line() {
    for (section, complaint) in [
        ("[calendars.a]", "give one of path"),
        ("[calendars.a]\nurl = \"ftp://example.com/a.ics\"", "has to start with https://"),
        ("[calendars.a]\ncaldav = \"https://example.com\"\npassword = \"hunter2\"", "keep the password out"),
        ("[calendars.a]\ncaldav = \"https://example.com\"\nuser = \"me\"", "give user together with"),
        ("[brief]\ntime = \"seven\"", "such as 07:00"),
        ("[brief]\nsources = [\"skill\"]", "needs the skill's name"),
        ("[weather]\nlatitude = 1.0", "both latitude and longitude"),
    ] {
        let home = home();
        let line = 1 + fs::read_to_string(home.path("config.toml")).unwrap().lines().count();
        home.configure(|usual| usual + section);
        home.run(&["serve"]).failed(&format!("config.toml, line {line}: ")).failed(complaint);
    }
    home().run(&["calendar"]).failed("no calendar is set up");
}

#[test]
fn a_slow_calendar_hides_no_other_from_the_card_and_its_fetch_goes_on() {
    let (release, released) = std::sync::mpsc::channel();
    let site = Site::start(move |_, _| {
        released.recv().unwrap();
        response(200, "content-type: text/calendar", "BEGIN:VCALENDAR\nEND:VCALENDAR\n")
    });
    let home = with_calendar(home());
    let work = fs::read_to_string(home.path("config.toml")).unwrap();
    home.configure(|_| format!("{work}[calendars.slow]\nurl = \"{}\"\n", site.url("/slow.ics")));
    let _server = home.serve();
    let card = home.run(&["calendar", "--next"]).failed("Calendar slow: it could not be read within 4s");
    assert!(card.stdout.contains("Pricing with Zoë"), "{card:?}");
    release.send(()).unwrap();
    assert_eq!((&home.json(&["calendar", "--next"])["problems"], site.requests().len()), (&json!([]), 1));
}

#[test]
fn a_missing_secret_is_a_gap_in_its_own_calendar_only() {
    let home = with_calendar(home());
    let work = fs::read_to_string(home.path("config.toml")).unwrap();
    home.configure(|_| work + "[calendars.family]\nurl_env = \"FAMILY_CALENDAR\"\n");
    let is_named = || home.run(&["status"]).succeeded().stdout.matches("Calendar family: ").count() == 1;
    assert!(is_named());
    let _server = home.serve();
    assert!(is_named());
    assert!(home.run(&["calendar", "today", "2d"]).failed("FAMILY_CALENDAR").stdout.contains("Pricing"));
}
