//! A view at a terminal, since a reply may point to it instead of repeating it.

use cos_proto::v1::{View, view::Body};

use super::safe;

/// Nothing once it is closed or forgotten.
pub fn text(view: &View) -> Option<String> {
    let numbered = |lines: &[String]| (1..).zip(lines).map(|(nth, line)| format!("{nth}. {line}")).collect();
    let (heading, lines): (&[&str], Vec<String>) = match view.body.as_ref().filter(|_| !view.closed)? {
        Body::Page(page) => return Some(safe::text(&page.markdown).into()),
        Body::Checklist(list) => {
            let items =
                list.items.iter().map(|it| format!("[{}] {}", if it.done { 'x' } else { ' ' }, it.text));
            (&[&list.title], items.collect())
        }
        Body::Steps(steps) => (&[&steps.title], numbered(&steps.steps)),
        Body::Question(asked) => (&[&asked.question, &asked.explain], numbered(&asked.choices)),
        Body::Card(card) => (&[&card.title, &card.detail, &card.alert], numbered(&card.options)),
    };
    let heading = heading.iter().filter(|line| !line.is_empty()).map(|line| safe::line(line));
    Some(
        heading
            .chain(lines.iter().map(|line| format!("  {}", safe::line(line))))
            .collect::<Vec<_>>()
            .join("\n"),
    )
}
