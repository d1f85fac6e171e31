mod caldav;

use std::{fs, path::Path, sync::Arc};

use cos_engine::ports::tool::{Outcome, ToolOutcome};
use cos_fixtures::site::{Site, response};
use jiff::{civil::DateTime, tz::TimeZone};
use proptest::prelude::*;
use serde_json::json;

use super::{
    Calendars, Location,
    create::Times,
    event::Sheet,
    ics::{self, Component, Property},
    rule::{Effort, Rule},
    series,
};
use crate::{Builtin, BuiltinConfig, testing};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/calendars");
const GOOGLE: &str = include_str!("../../../../../fixtures/calendars/google.ics");

fn tools(locations: Vec<Location>) -> Builtin {
    let named = ["one", "two", "three"].map(String::from).into_iter().zip(locations).collect();
    let calendars = Calendars::new(named, TimeZone::get("Europe/Berlin").unwrap());
    Builtin::new(
        BuiltinConfig { calendars: Some(calendars.into()), ..Default::default() },
        &testing::redactor(),
    )
}

/// The week in which America, and not yet Europe, changes its clocks.
async fn week(tools: &Builtin) -> ToolOutcome {
    testing::call(tools, "calendar.list", &json!({ "from": "2027-03-08", "to": "2027-03-15" }), false).await
}

async fn week_of(files: &[(&str, &[u8])]) -> ToolOutcome {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    week(&tools(vec![Location::Path(folder.path().into())])).await
}

fn calendar(events: &[&str]) -> Vec<u8> {
    let events: String =
        events.iter().map(|it| format!("BEGIN:VEVENT\n{}\nEND:VEVENT\n", it.replace(" | ", "\n"))).collect();
    format!("BEGIN:VCALENDAR\n{events}END:VCALENDAR\n").into()
}

#[tokio::test]
async fn the_exports_of_google_outlook_and_apple_are_read() {
    let listed = week(&tools(vec![Location::Path(Path::new(SAMPLES).into())])).await;
    let expected = "\
- Sat 2027-03-06 to Tue 2027-03-09 all day: Trade fair (calendar one)
- Mon 2027-03-08 15:30-16:00: Stand-up (calendar one, repeats)
- Mon 2027-03-08 16:00-17:00: Board (calendar one, repeats)
- Tue 2027-03-09 15:00-16:00: Pricing review with Zoë (calendar one)
  - Place: Room 4, Rua Augusta
  - Organiser: Zoë Müller <zoe@example.com>
  - With: Weiss, Dana: CFO <dana@example.com> (declined), sam@example.com
  - About: Agenda: 1. Tiers, discounts; terms 2. Café budget in €
- Wed 2027-03-10 all day: Focus day (calendar one, repeats)
- Fri 2027-03-12 17:00-17:30: Stand-up (moved) (calendar one, repeats)
- Fri 2027-03-12 18:00-18:30: Call with Seattle (calendar one, tentative, repeats)
- Sat 2027-03-13 all day: Inês’s birthday (calendar one, repeats)
- Sat 2027-03-13 23:00 to Sun 2027-03-14 06:30: Night train (calendar one, repeats)
- Mon 2027-03-15 14:30-15:00: Stand-up (calendar one, repeats)
- Mon 2027-03-15 17:00-17:30: Call with Seattle (calendar one, tentative, repeats)";
    assert_eq!((&*listed.text, listed.outcome, listed.tainted), (expected, Outcome::Reported, true));
}

#[tokio::test]
async fn a_file_reads_the_same_however_it_was_saved() {
    let unfolded = GOOGLE.replace("\r\n ", "");
    let folded_everywhere = unfolded.split("\r\n").flat_map(|line| {
        let pieces: Vec<_> = line.as_bytes().chunks(1).collect();
        [pieces.join(&b"\r\n\t"[..]), b"\r\n".into()].concat()
    });
    let forms: [(&str, Vec<u8>); 9] = [
        ("a BOM", format!("\u{feff}{GOOGLE}").into()),
        ("LF", GOOGLE.replace("\r\n", "\n").into()),
        ("CR", GOOGLE.replace("\r\n", "\r").into()),
        ("doubled line ends", GOOGLE.replace("\r\n", "\r\r\n\r\n").into()),
        ("folds inside characters", folded_everywhere.collect()),
        ("UTF-16", format!("\u{feff}{GOOGLE}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("Windows-1252", encoding_rs::WINDOWS_1252.encode(GOOGLE).0.into()),
        (
            "small letters",
            GOOGLE.replace("DTSTART;TZID", "dtstart;tzid").replace(":VEVENT", ":vevent ").into(),
        ),
        (
            "other spellings",
            GOOGLE
                .replace("20270309T140000Z", "2027-03-09T15:00+01:00")
                .replace("=America", "=/mozilla.org/2007_1/America")
                .into(),
        ),
    ];
    let clean = week_of(&[("a.ics", GOOGLE.as_bytes())]).await;
    for (form, bytes) in forms {
        assert_eq!(week_of(&[("a.ICS", &bytes)]).await, clean, "{form}");
    }
}

#[tokio::test]
async fn what_is_bad_is_named_and_hides_nothing_else() {
    let events = calendar(&[
        "SUMMARY:Odd date | DTSTART:03/09/2027",
        "SUMMARY:Odd zone | DTSTART;TZID=Middle Earth:20270309T100000",
        "SUMMARY:Odd rule | DTSTART:20270309T110000 | RRULE:FREQ=FORTNIGHTLY",
        "SUMMARY:No end | DTSTART:20270309T120000 | BEGIN:VEVENT | SUMMARY:Sound | DTSTART:20270309T130000",
    ]);
    let listed = week_of(&[("events.ics", &events)]).await;
    assert_eq!(listed.outcome, Outcome::Failed);
    for expected in [
        r#"events.ics, line 2, event "Odd date": its DTSTART "03/09/2027" is not a date or time, so it is left out"#,
        r#"event "Odd zone": its time zone "Middle Earth" is unknown"#,
        "is not understood, so only its first time is shown",
        "11:00: Odd rule",
        "12:00: No end",
        "13:00: Sound",
    ] {
        assert!(listed.text.contains(expected), "{expected} is not in {}", listed.text);
    }

    let cut = &GOOGLE.as_bytes()[..GOOGLE.find("BEGIN:VALARM").unwrap()];
    let listed =
        week_of(&[("a.ics", b"<html>Sign in</html>"), ("b.ics", b""), ("c.ics", cut), ("d.ics", &events)])
            .await;
    for cause in [
        "a.ics: it is not an iCalendar file",
        "b.ics: it is empty",
        "c.ics: it is cut short",
        "Stand-up",
        "Sound",
    ] {
        testing::assert_failed(&listed, cause);
    }
}

#[tokio::test]
async fn an_event_that_is_left_out_is_a_gap_only_where_it_may_take_place() {
    for (event, expected) in [
        ("DTSTART;TZID=Nowhere:20270309T100000", Outcome::Failed),
        ("DTSTART;TZID=Nowhere:20200309T100000 | RRULE:FREQ=DAILY", Outcome::Failed),
        ("DTSTART:20200309T100000 | RRULE:FREQ=FORTNIGHTLY", Outcome::Failed),
        ("DTSTART:soon", Outcome::Failed),
        ("DTSTART;TZID=Nowhere:20200309T100000", Outcome::Reported),
        ("DTSTART;TZID=Nowhere:20270309T100000 | STATUS:CANCELLED", Outcome::Reported),
    ] {
        assert_eq!(week_of(&[("a.ics", &calendar(&[event]))]).await.outcome, expected, "{event}");
    }
}

#[tokio::test]
async fn odd_spellings_give_the_times_that_they_mean() {
    for (event, expected) in [
        ("DTSTART;TZID=\"tzone://Microsoft/Utc\":20270309T100000", "03-09 11:00:"),
        ("DTSTART;TZID=GMT+0200:20270309T100000", "03-09 09:00:"),
        ("DTSTART:20270309T220000 | DTEND:20270309T240000", "22:00 to Wed 2027-03-10 00:00:"),
        ("DTSTART:20270309T100000 | DTEND:later", "03-09 10:00:"),
        ("DTSTART;VALUE=DATE:20270309T000000", "03-09 all day:"),
        ("DTSTART:20270302T100000 | RRULE:FREQ=WEEKLY;COUNT=0", "03-09 10:00:"),
        ("DTSTART:20270102T100000 | RDATE;VALUE=PERIOD:20270309T100000Z/PT3H", "03-09 11:00-14:00:"),
        ("DTSTART:20270102T100000 | RDATE:20270301T100000Z/20270309T100000Z", "to Tue 2027-03-09 11:00:"),
        ("DTSTART:20270309T100000 | EXRULE:FREQ=WEEKLY", "its EXRULE is not followed"),
    ] {
        let listed = week_of(&[("a.ics", &calendar(&[event]))]).await;
        assert!(listed.text.contains(expected), "{event}: {}", listed.text);
    }
}

#[tokio::test]
async fn a_file_may_give_est_a_summer_time() {
    let file = "BEGIN:VCALENDAR | BEGIN:VTIMEZONE | TZID:EST \
        | BEGIN:STANDARD | DTSTART:20071104T020000 | RRULE:FREQ=YEARLY;BYMONTH=11;BYDAY=1SU | TZOFFSETTO:-0500 | END:STANDARD \
        | BEGIN:DAYLIGHT | DTSTART:20070311T020000 | RRULE:FREQ=YEARLY;BYMONTH=3;BYDAY=2SU | TZOFFSETTO:-0400 | END:DAYLIGHT \
        | END:VTIMEZONE | BEGIN:VEVENT | DTSTART;TZID=EST:20270315T090000 | END:VEVENT | END:VCALENDAR";
    let listed = week_of(&[("a.ics", file.replace(" | ", "\n").as_bytes())]).await;
    assert_eq!(listed.text, "- Mon 2027-03-15 14:00: (no title) (calendar one)");
}

#[tokio::test]
async fn a_copied_uid_hides_no_event_and_the_later_of_two_versions_holds() {
    let events = calendar(&[
        "UID:a | SUMMARY:Lunch | DTSTART:20270309T120000",
        "UID:a | SEQUENCE:1 | SUMMARY:Walk | DTSTART:20270310T120000",
        "UID:b | DTSTAMP:20270102T000000Z | SUMMARY:Call | DTSTART:20270311T120000",
        "UID:b | DTSTAMP:20270101T000000Z | SUMMARY:Call | DTSTART:20270312T120000",
    ]);
    let listed = week_of(&[("a.ics", &events)]).await.text;
    let expected = ["09 12:00: Lunch", "10 12:00: Walk", "11 12:00: Call"];
    assert!(listed.lines().count() == 3 && expected.iter().all(|it| listed.contains(it)), "{listed}");
}

#[test]
fn an_end_with_no_date_is_on_the_day_of_the_start() {
    let times = Times::parse("2027-03-09 15:00", "4:30pm", &TimeZone::UTC, |_| jiff::Span::new()).unwrap();
    assert_eq!(times.describe(&TimeZone::UTC), "Tue 2027-03-09 15:00-16:30");
}

#[tokio::test]
async fn a_later_invitation_overtakes_an_earlier_one() {
    let first = calendar(&[
        "UID:a | SUMMARY:Lunch | DTSTART:20270309T120000",
        "UID:b | SUMMARY:Walk | DTSTART:20270310T120000",
    ]);
    let moved = calendar(&["UID:a | SEQUENCE:1 | SUMMARY:Lunch | DTSTART:20270311T120000"]);
    let cancelled = b"BEGIN:VCALENDAR\nMETHOD:CANCEL\nBEGIN:VEVENT\nUID:b\nDTSTART:20270310T120000\nEND:VEVENT\nEND:VCALENDAR";
    let listed =
        week_of(&[("1.ics", &moved), ("2.ics", &first), ("3.ics", cancelled), ("4.ics", &moved)]).await;
    assert_eq!(listed.text, "- Thu 2027-03-11 12:00: Lunch (calendar one)");
}

#[tokio::test]
async fn a_calendar_that_cannot_be_reached_is_no_empty_day_and_keeps_its_address() {
    let site = Site::start(|path, _| match path {
        "/private-abc/moved.ics" => response(302, "location: /private-abc/basic.ics", ""),
        "/private-abc/basic.ics" => response(200, "content-type: text/calendar", GOOGLE),
        _ => response(404, "content-type: text/plain", ""),
    });
    let feed = |path| Location::Feed(Location::url(&site.url(path)).unwrap());
    let broken =
        week(&tools(vec![feed("/private-abc/gone.ics"), Location::Path("/no/such.ics".into())])).await;
    for cause in [
        "Calendar one: its server answered 404",
        "Calendar two: /no/such.ics: it cannot be read",
        "may not be free",
    ] {
        testing::assert_failed(&broken, cause);
    }
    assert!(!broken.text.contains("private-abc"));

    let tools = tools(vec![feed("/private-abc/moved.ics")]);
    assert!(week(&tools).await.text.contains("Pricing review"));
    assert_eq!(week(&tools).await.outcome, Outcome::Reported);
    assert_eq!(site.requests().len(), 3, "the second listing uses the first one's copy");
    assert_eq!(Location::url(" webcal://example.com/a.ics").unwrap().as_str(), "https://example.com/a.ics");
}

#[tokio::test]
async fn rules_without_end_and_long_periods_are_refused_quickly() {
    let endless = "SUMMARY:Tick | DTSTART:19000101T000000 | RRULE:FREQ=MINUTELY;COUNT=999999999";
    let listed =
        week_of(&[("a.ics", &calendar(&[endless, "SUMMARY:Sound | DTSTART:20270309T130000"]))]).await;
    testing::assert_failed(&listed, "\"Tick\" repeats too often");
    testing::assert_failed(&listed, "Sound");
    let listed = week_of(&[("a.ics", &calendar(&["DTSTART:20270101T000000 | RRULE:FREQ=MINUTELY"]))]).await;
    testing::assert_failed(&listed, "Only the first 2000 events");
    let tools = tools(vec![Location::Path(SAMPLES.into())]);
    let years =
        testing::call(&tools, "calendar.list", &json!({ "from": "2027-01-01", "to": "2030-01-01" }), false)
            .await;
    testing::assert_failed(&years, "longer than a year");
}

/// The expected times are python-dateutil's; see `fixtures/calendars/rules.py`.
#[test]
fn rules_give_the_same_times_as_another_implementation() {
    for case in include_str!("../../../../../fixtures/calendars/rules.txt").lines() {
        let [text, start, first, last, count, sum] = case.split(' ').collect::<Vec<_>>()[..] else {
            unreachable!()
        };
        let days = first.parse().unwrap()..=last.parse().unwrap();
        let start: DateTime = start.parse().unwrap();
        let times =
            Rule::parse(text).unwrap().times(start, &TimeZone::UTC, &days, &mut Effort(usize::MAX)).unwrap();
        let minutes: i64 = times.iter().map(|time| start.duration_until(*time).as_mins()).sum();
        assert_eq!((times.len().to_string(), minutes.to_string()), (count.into(), sum.into()), "{case}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn text_that_is_written_stays_text(text in "[a-zé€😀;,:\\\\\n\" ]{0,200}(\nEND:VEVENT\nATTENDEE:x)?") {
        let written = Component::new("VEVENT", vec![Property::of_text("SUMMARY", text.trim())], Vec::new()).to_string();
        let read = ics::parse(written.as_bytes());
        prop_assert!(written.split("\r\n").all(|line| line.len() <= 75));
        prop_assert_eq!((read.len(), read[0].properties.len(), read[0].text("SUMMARY")), (1, 1, text.trim().into()));
    }

    #[test]
    fn no_damage_makes_it_panic(changes in prop::collection::vec((0usize..5000, prop::sample::select(&b"0199-:;=,\nTZ\"\\\xff"[..])), 1..40)) {
        let mut bytes = ["google", "outlook", "apple"].map(|it| fs::read(format!("{SAMPLES}/{it}.ics")).unwrap()).concat();
        let length = bytes.len();
        changes.into_iter().for_each(|(at, byte)| bytes[at % length] = byte);
        let period = "2027-01-01T00:00Z".parse().unwrap().."2027-04-01T00:00Z".parse().unwrap();
        let agenda = series::agenda("one", &[Arc::new(Sheet::read(&bytes, None, &TimeZone::UTC))], &period, &TimeZone::UTC);
        prop_assert!(agenda.events.iter().all(|it| it.time.start < period.end && it.time.end >= period.start));
    }
}
