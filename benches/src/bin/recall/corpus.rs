//! The notes: the answers to the questions, among generated ones on the same sides of life.

use std::{fs, path::Path};

use anyhow::Result;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

const QUESTIONS: &str = include_str!("questions.txt");
const FOLDERS: &str = "memory|threads|meetings|projects|decisions|journal/2026|journal/2027";
const PEOPLE: &str = "Marta|Jon|Priya|Tomas|Lena|Rui|Carla|Inês|Dana|Sam|Noor|Felix|Yuki|Omar|Greta|the landlord|the bank|\
    the lawyer|the doctor|the agency|the builder|the teacher|mum|the supplier";
const SUBJECTS: &str = "the pricing page|the office lease|the quarterly budget|the hiring plan|the release notes|\
    the website redesign|the customer survey|the sales pipeline|the board deck|the tax return|the car insurance|\
    the school trip|the summer holiday|the dentist appointment|the garden fence|the kitchen tap|the gym membership|\
    the database migration|the support backlog|the security training|the marketing newsletter|the conference talk|\
    the supplier contract|the birthday party|the dog's grooming|the bike rack|the loan statement|the travel expenses|\
    the laptop inventory|the product roadmap|the mobile app|the onboarding guide|the partner programme|the book club|\
    the electricity bill|the team lunch|the investor update|the backup schedule|the parking permit|the piano lessons";
const OCCASIONS: &str =
    "Call about|Notes on|Thoughts on|Update on|Review of|Next steps for|Questions on|Plan for";
const SENTENCES: &str = "WHO says that WHAT will take longer than we thought.|We agreed to look at WHAT again on DAY.|\
    WHO sent the figures for WHAT, and they look fine.|Nothing is decided on WHAT until WHO is back.|\
    WHAT costs about SUM euros, which is more than last year.|I promised WHO a draft of WHAT by DAY.|\
    WHO is unhappy with WHAT and wants a meeting.|We chose the simpler option for WHAT.|\
    Remember to ask WHO why WHAT was changed.|WHAT is finished, apart from a few details.|\
    WHO will take over WHAT from next month.|There was a mistake in WHAT, which WHO has put right.|\
    - [ ] Chase WHO about WHAT before DAY|WHAT has been moved to DAY because WHO is ill.|\
    Keep SUM aside for WHAT, just in case.|WHO had a good idea for making WHAT cheaper.";
const DAYS: &str = "Monday|Tuesday|Wednesday|Thursday|Friday|the weekend";

pub struct Question {
    pub text: &'static str,
    pub answer: String,
}

pub struct Corpus {
    pub questions: Vec<Question>,
    pub paths: Vec<String>,
    /// Of titles and texts.
    pub words: usize,
}

/// No path holds a word of its note, and the answers have the same form and dates as the rest.
pub fn generate(folder: &Path, count: usize) -> Result<Corpus> {
    let (mut random, mut corpus) =
        (StdRng::seed_from_u64(8), Corpus { questions: Vec::new(), paths: Vec::new(), words: 0 });
    let mut labelled =
        QUESTIONS.lines().filter(|line| !line.starts_with('#')).map(|line| Vec::from_iter(line.split('|')));
    let spacing = (count / labelled.clone().count()).max(1);
    for number in 0..count {
        let path = format!("{}/{number}.md", pick(FOLDERS, &mut random));
        let (title, text) = match (number % spacing == 0).then(|| labelled.next()).flatten().as_deref() {
            Some(&[question, title, text]) => {
                corpus.questions.push(Question { text: question, answer: path.clone() });
                (title.into(), text.into())
            }
            _ => filler(&mut random),
        };
        let (month, day) = (random.random_range(1..=12), random.random_range(1..=28));
        let file = folder.join(&path);
        fs::create_dir_all(file.parent().unwrap_or(folder))?;
        fs::write(file, format!("---\ndate: 2026-{month:02}-{day:02}\n---\n# {title}\n\n{text}\n"))?;
        corpus.words += title.split_whitespace().chain(text.split_whitespace()).count();
        corpus.paths.push(path);
    }
    Ok(corpus)
}

fn filler(random: &mut StdRng) -> (String, String) {
    let subject = pick(SUBJECTS, random);
    let sentences = (0..random.random_range(1..=3)).map(|_| {
        let sum = (random.random_range(1..200) * 50).to_string();
        let sentence = pick(SENTENCES, random).replace("WHAT", subject).replace("SUM", &sum);
        sentence.replace("WHO", pick(PEOPLE, random)).replace("DAY", pick(DAYS, random))
    });
    let text = Vec::from_iter(sentences).join("\n");
    (format!("{} {subject}", pick(OCCASIONS, random)), text)
}

fn pick(choices: &'static str, random: &mut StdRng) -> &'static str {
    Vec::from_iter(choices.split('|')).choose(random).copied().unwrap_or_default()
}
