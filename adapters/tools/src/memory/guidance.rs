//! The persona and the skills: files of the owner's own instructions, in the home or else in the notes.

use std::{
    collections::BTreeMap,
    fs,
    io::{ErrorKind, Read},
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use cos_engine::{ports::memory::Skill, prompt::Outfit};

use super::{Library, parse::front::Front, tools};
use crate::{
    folders::{
        notes::{PERSONA, SKILLS},
        path::{is_hidden, shown},
        search::folded,
        text::Text,
    },
    limits::memory::{
        self as limits, GUIDANCE_FRESH, PERSONA_BYTES, SKILL_BYTES, SKILL_DESCRIPTION_BYTES, SKILL_LIST_BYTES,
    },
    page::head,
};

const SKILL_FILE: &str = "SKILL.md";

#[derive(Default)]
pub struct Guidance {
    /// By their folded names.
    pub skills: BTreeMap<String, Skill>,
    /// The persona, and the list of skills.
    paragraphs: Vec<String>,
    pub problems: Vec<String>,
}

impl Library {
    pub(super) fn guidance(&self) -> Arc<Guidance> {
        let mut kept = self.guidance.lock();
        kept.take_if(|(_, read)| read.elapsed() > GUIDANCE_FRESH);
        let read = || (Arc::new(Guidance::read([&self.config.home, &self.config.notes])), Instant::now());
        kept.get_or_insert_with(read).0.clone()
    }
}

impl Guidance {
    pub fn skill(&self, name: &str) -> Option<&Skill> {
        self.skills.get(&folded(name.trim().trim_start_matches('/')))
    }

    pub fn dress(&self, outfit: &mut Outfit, request: &str) {
        outfit.instructions.extend(self.paragraphs.iter().cloned());
        outfit.extra.extend((!self.skills.is_empty()).then(tools::skill_loader));
        let called =
            request.trim_start().strip_prefix('/').and_then(|rest| rest.split(char::is_whitespace).next());
        let called = called.and_then(|name| self.skill(name.trim_end_matches([':', ',', '.'])));
        outfit.instructions.extend(called.map(|Skill { name, instructions, .. }| {
            format!("The owner's latest message calls the skill /{name}. Follow it:\n\n{instructions}")
        }));
    }

    fn read(places: [&PathBuf; 2]) -> Self {
        let mut guidance = Self::default();
        let persona = places.iter().find_map(|place| guidance.file(&place.join(PERSONA), PERSONA_BYTES));
        let persona =
            persona.as_deref().map(|text| Front::of(text).body.trim()).filter(|text| !text.is_empty());
        guidance
            .paragraphs
            .extend(persona.map(|text| format!("From the owner, on how to work for them:\n\n{text}")));
        places.iter().for_each(|place| guidance.read_skills(&place.join(SKILLS)));
        if !guidance.skills.is_empty() {
            guidance.paragraphs.push(guidance.list());
        }
        guidance
    }

    fn read_skills(&mut self, folder: &Path) {
        let entries =
            fs::read_dir(folder).into_iter().flatten().flatten().filter(|it| !is_hidden(&it.file_name()));
        let mut folders = Vec::from_iter(entries.map(|entry| entry.path()).filter(|path| path.is_dir()));
        folders.sort();
        if folders.len() > limits::SKILLS {
            self.problems.push(format!(
                "{} has over {} skills, and the rest are left out.",
                shown(folder),
                limits::SKILLS
            ));
        }
        for folder in folders.into_iter().take(limits::SKILLS) {
            let name = shown(Path::new(folder.file_name().unwrap_or_default())).replace(' ', "-");
            let Some(file) =
                [SKILL_FILE, "skill.md"].map(|name| folder.join(name)).into_iter().find(|it| it.exists())
            else {
                self.problems.push(format!("{} has no {SKILL_FILE}.", shown(&folder)));
                continue;
            };
            let Some(text) = self.file(&file, SKILL_BYTES) else { continue };
            let front = Front::of(&text);
            let first_line =
                || front.body.lines().map(|line| line.trim_matches(['#', ' '])).find(|it| !it.is_empty());
            let description = front.text("description").or_else(first_line).unwrap_or_default();
            let description = head(description, SKILL_DESCRIPTION_BYTES).trim().into();
            self.problems
                .extend(front.problems.iter().map(|problem| format!("{}: {problem}.", shown(&file))));
            let instructions = front.body.trim().into();
            self.skills.entry(folded(&name)).or_insert(Skill { name, description, instructions, folder });
        }
    }

    /// With many skills, it has only their names.
    fn list(&self) -> String {
        let described =
            String::from_iter(self.skills.values().map(|it| format!("\n- {}: {}", it.name, it.description)));
        let list = match described.len() <= SKILL_LIST_BYTES {
            true => described,
            false => String::from_iter(self.skills.values().map(|skill| format!("\n- {}", skill.name))),
        };
        let list = head(&list, SKILL_LIST_BYTES).trim_end();
        format!(
            "The owner's skills. When one fits the request, load it with skills_load first, and follow it.{list}"
        )
    }

    /// Nothing if it is not there, or cannot be used.
    fn file(&mut self, path: &Path, most_bytes: usize) -> Option<String> {
        let read = || {
            let mut bytes = Vec::new();
            match fs::metadata(path) {
                Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                    return Ok(None);
                }
                // Opening a pipe would wait for ever.
                Ok(found) if !found.is_file() => return Err("It is not a file.".into()),
                _ => {}
            }
            let read = fs::File::open(path)
                .and_then(|file| file.take(most_bytes as u64 + 1).read_to_end(&mut bytes));
            if read.map_err(|cause| format!("{cause}."))? > most_bytes {
                return Err(format!("It has over {} KiB. Shorten it.", most_bytes >> 10));
            }
            match Text::decode(bytes).map_err(|cause| cause.to_string())? {
                text if text.is_marked() => {
                    Err("It is marked as outside text. Check it, then delete the mark.".into())
                }
                text => Ok(Some(text.plain())),
            }
        };
        read()
            .inspect_err(|cause: &String| self.problems.push(format!("{} is not used. {cause}", shown(path))))
            .ok()?
    }
}
