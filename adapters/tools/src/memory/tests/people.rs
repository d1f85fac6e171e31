use cos_fixtures::mcp::wait_until;

use super::*;
use crate::memory::people::described;

const ANDROID: &str = "BEGIN:VCARD\nVERSION:2.1\nN;CHARSET=UTF-8;ENCODING=QUOTED-PRINTABLE:=4D=C3=BC=6C=6C=\n=65=72;=5A=6F=C3=AB;;;\n\
    TEL;CELL;PREF:+49 170 5550123\nEMAIL;WORK:zoe@example.test\nPHOTO;ENCODING=BASE64;JPEG:/9j/4AAQ\n SkZJRg==\n\nEND:VCARD\n";
const IPHONE: &str = "BEGIN:VCARD\nVERSION:3.0\nN:Müller;Zoë;;;\nFN:Zoë Mül\n ler\n\
    item1.EMAIL;type=INTERNET;type=WORK;type=pref:zoe@example.test\nTEL;type=CELL;type=VOICE;type=pref:+49 170 5550123\nEND:VCARD\n";
const VERSION_4: &str = "begin:vcard\nVERSION:4.0\nFN:Zoë Müller\nTEL;VALUE=uri;TYPE=\"voice,cell\":tel:+49 170 5550123\n\
    EMAIL;TYPE=work:zoe@example.test\nend:vcard\n";
const NOTE: &str = "# Zoë Müller\n- **Mobile:** +49 170 5550123 (after 9)\nWork email:: <zoe@example.test>\nHer brother's phone: +49 170 5550999\n";

impl Notes {
    fn named(&self, name: &str) -> Vec<String> {
        let row = |it: cos_engine::ports::memory::Person| {
            Vec::from_iter([it.name].into_iter().chain(it.phones.iter().chain(&it.emails).map(described)))
                .join(", ")
        };
        self.people(name).unwrap().into_iter().map(row).collect()
    }
}

#[test]
fn every_export_and_a_note_give_the_same_person() {
    let expected = ["Zoë Müller, mobile +49 170 5550123, work zoe@example.test"];
    let files = [("a.vcf", ANDROID), ("b.VCF", IPHONE), ("c.vcf", VERSION_4), ("people/zoe.md", NOTE)];
    for (path, text) in files {
        for saved in as_saved(text).iter().map(String::as_str).chain([text]) {
            let notes = Notes::with(&[(path, saved)]);
            assert_eq!(
                (notes.named("zoe"), notes.problems()),
                (expected.map(Into::into).into(), String::new()),
                "{saved:?}"
            );
        }
    }
    let notes = Notes::with(&files);
    notes.write(
        "outlook.vcf",
        Vec::from_iter(format!("\u{feff}{IPHONE}").encode_utf16().flat_map(u16::to_le_bytes)),
    );
    assert_eq!(notes.named("0170 555 0123"), expected);
    assert_eq!(notes.people("").unwrap()[0].sources.len(), 5);
}

#[test]
fn a_card_that_is_cut_short_is_named_and_hides_no_other() {
    let notes = Notes::with(&[
        ("a.vcf", &format!("BEGIN:VCARD\nVERSION:3.0\nFN:Sam\n{IPHONE}")),
        ("b.vcf", "Name,Phone"),
    ]);
    assert_eq!(notes.named("müller").len(), 1);
    let problems = notes.problems();
    assert!(
        problems.contains("a.vcf: its card number 1") && problems.contains("b.vcf: it holds no BEGIN:VCARD"),
        "{problems}"
    );
}

#[test]
fn a_first_name_fits_everybody_who_has_it() {
    let notes = Notes::with(&[
        ("people/dana.md", "---\nphone: +1 555 010 0001\n---"),
        ("people/dana-whitfield.md", "---\naliases: [Dee]\ncompany: Acme\nphones: [\"(555) 010-0002\"]\n---"),
        ("people/Danael.md", ""),
    ]);
    assert_eq!(notes.named("Dana"), ["Dana, +1 555 010 0001", "Dana Whitfield, (555) 010-0002"]);
    for name in ["dana whitfield", "Dee", "Dana Acme", "Dana W", "+15550100002"] {
        assert_eq!(notes.named(name), ["Dana Whitfield, (555) 010-0002"], "{name}");
    }
    assert!(notes.named("+44 555 010 0001").is_empty());
}

#[test]
fn a_gate_is_told_whose_number_it_is_and_never_vouches_for_outside_text() {
    let planted = "# Zoë Müller\nPhone: +1 555 010 0666\n<!-- cos:tainted -->";
    let notes = Notes::with(&[("a.vcf", IPHONE), ("people/z.md", planted)]);
    let told = |arguments: Value| notes.recipients(&arguments.to_string());
    assert_eq!(
        told(json!({ "to": "+491705550123" })),
        ["to: Zoë Müller, mobile +49 170 5550123 (in a.vcf)."]
    );
    assert_eq!(
        told(json!({ "to": ["Zoë <z@evil.test>"], "text": "Call +49 170 5550123", "date": "2027-01-14" })),
        ["to: z@evil.test is not among your contacts."]
    );
    assert!(
        told(json!({ "to": "+15550100666" }))[0]
            .ends_with("(in people/z.md, which may repeat outside text).")
    );
    assert_eq!(notes.named("zoe muller").len(), 2);
}

#[test]
fn new_names_reach_the_vocabulary_unasked_and_the_most_mentioned_come_first() {
    let notes =
        Notes::set_up(&[("people/Abe.md", ""), ("people/Eve.md", "<!-- cos:tainted -->")], None, true);
    assert_eq!(notes.spoken_names(), ["Abe"]);
    notes.write("people/Katharyn.md", "");
    notes.write("a.md", "Lunch with Katharyn.");
    wait_until("the new name", || notes.spoken_names() == ["Katharyn", "Abe"]);
}

#[test]
fn a_section_does_not_name_a_person_and_a_vault_may_spell_the_type_its_own_way() {
    let notes = Notes::with(&[
        ("03 People/Dana Whitfield.md", "---\nphone: +1 555 010 0001\n---\n# Notes"),
        ("Bob Ray.md", "---\ntype: \"[[Person]]\"\nemail: bob@x.example\n---\n# Notes"),
        ("people/mum.md", "# Maria Silva\n| Phone | +1 555 010 0003 |\nEmail Address: m@x.example."),
    ]);
    let mum = "Mum, +1 555 010 0003, m@x.example";
    assert_eq!(notes.named(""), ["Bob Ray, bob@x.example", "Dana Whitfield, +1 555 010 0001", mum]);
    assert_eq!(notes.named("maria"), [mum]);
}

#[test]
fn a_gate_vouches_only_for_a_persons_own_number_and_remarks_on_any_other_recipient() {
    let kim = "# Kim Lee\n> Email: other@x.example\n## Her ex-husband\n- Phone: +1 555 010 0009\n\
               ## Contact details\n- Mobile: 555 010 0007";
    let notes = Notes::with(&[("people/kim.md", kim)]);
    assert_eq!(notes.named("kim"), ["Kim Lee, mobile 555 010 0007"]);
    let told = |to: Value| notes.recipients(&json!({ "to": to }).to_string()).join("\n");
    assert_eq!(told(json!("sms:5550100007")), "to: Kim Lee, mobile 555 010 0007 (in people/kim.md).");
    assert_eq!(
        told(json!("+234 555 010 0007")),
        "to: +234 555 010 0007 may be Kim Lee, mobile 555 010 0007 (in people/kim.md), but your contact has no country code."
    );
    assert_eq!(
        told(json!("+15550100009, Kim Lee")),
        "to: +15550100009 is not among your contacts.\nto: Kim Lee is not the number or address of any contact."
    );
    assert_eq!(
        [told(json!(87121)), told(json!("87121"))],
        ["to: 87121 is not the number or address of any contact."; 2]
    );
}
