//! The checkboxes of all the notes, as one list.

use std::collections::{BTreeMap, BTreeSet};

use cos_engine::{
    ids::MeetingId,
    ports::memory::{NewTask, Task, TaskQuery, Ticked},
    refusal::Refusal,
};

use super::{
    Library, given, given_date,
    index::Entry,
    parse::{
        self,
        task::{Item, end_of_own, same_items, with_mark},
    },
    words::{self, Words},
};
use crate::{
    folders::{error::FolderError, text::Text},
    limits::memory::{CANDIDATES, TASK_BYTES},
};

const DEFAULT_NOTE: &str = "tasks.md";
/// What notes call the owner, besides by name.
const ME: [&str; 6] = ["me", "i", "myself", "you", "owner", "the owner"];

impl Library {
    /// By due date, and those without one last.
    pub(super) fn list_tasks(&self, query: &TaskQuery) -> Result<Vec<Task>, Refusal> {
        let is_waiting =
            choice("kind", &query.kind, [("all", None), ("mine", Some(false)), ("waiting", Some(true))])?;
        let is_done =
            choice("status", &query.status, [("open", Some(false)), ("done", Some(true)), ("all", None)])?;
        let due_by = given_date("due_by", &query.due_by)?;
        let mut tasks = self.all_tasks()?;
        tasks.retain(|task| {
            is_waiting.is_none_or(|it| it == task.waiting_on.is_some())
                && is_done.is_none_or(|it| it == task.is_done)
                && due_by.as_ref().is_none_or(|last| task.due.as_ref().is_some_and(|due| due <= last))
        });
        Ok(tasks.into_iter().map(|task| self.shown(task)).collect())
    }

    pub(super) fn write_task(&self, new: &NewTask) -> Result<Task, Refusal> {
        let due = given_date("due", &new.due)?.map(|due| format!(" 📅 {due}")).unwrap_or_default();
        let who = given(&new.waiting_on).map(|who| format!(" [waiting:: {}]", who.replace(['[', ']'], "")));
        let line = format!("{}{}{due}", new.text, who.unwrap_or_default());
        let line = format!("- [ ] {}", Vec::from_iter(line.split_whitespace()).join(" "));
        Refusal::check_length("task", &line, TASK_BYTES)?;
        let (path, added) = (given(&new.path).unwrap_or(DEFAULT_NOTE), Text::from(line + "\n"));
        let wanted = tasks_in("", &added).pop().ok_or(Refusal::Empty("task"))?;

        let _alone = self.writing.lock();
        let folder = self.folder(new.tainted).map_err(refusal)?;
        let is_same = |task: &Task| {
            !task.is_done
                && (&task.text, &task.due, &task.waiting_on)
                    == (&wanted.text, &wanted.due, &wanted.waiting_on)
        };
        let with_task = |file: &Text| match end_of_own(&file.plain()).filter(|_| wanted.waiting_on.is_none())
        {
            Some(line) => file.inserted(line, added.stored()),
            None => file.appended(added.stored()),
        };
        let find = || folder.find(path).map(|file| tasks_in(path, &file).into_iter().find(is_same));
        match find() {
            Ok(Some(task)) => return Ok(self.shown(task)),
            Ok(None) => folder.change(path, |file| Ok(with_task(file))),
            Err(FolderError::NotFound) => folder.create(path, added),
            Err(other) => Err(other),
        }
        .map_err(refusal)?;
        self.note_change();
        let hidden =
            || bad(format!("the line was added, but {path} ends in code or is a template, so it is no task"));
        Ok(self.shown(find().map_err(refusal)?.ok_or_else(hidden)?))
    }

    pub(super) fn tick(&self, asked: &str, source: Option<&str>) -> Result<Ticked, Refusal> {
        Refusal::check_length("task", asked, TASK_BYTES)?;
        let _alone = self.writing.lock();
        let task = self.one_task(asked, source)?;
        if !task.is_done {
            // A tick holds no outside text, whichever turn makes it.
            let ticked = self.folder(false).map_err(refusal)?.change(&task.source, |file| {
                let is_there = tasks_in(&task.source, file)
                    .iter()
                    .any(|it| (it.line, &it.text) == (task.line, &task.text));
                is_there
                    .then(|| file.with_line(task.line, |line| with_mark(line, "x")))
                    .ok_or(FolderError::ChangedMeanwhile)
            });
            self.note_change();
            ticked.map_err(refusal)?;
        }
        Ok(Ticked { was_done: task.is_done, task: self.shown(Task { is_done: true, ..task }) })
    }

    fn one_task(&self, asked: &str, source: Option<&str>) -> Result<Task, Refusal> {
        let wanted =
            Some(words::plain(asked)).filter(|words| !words.is_empty()).ok_or(Refusal::Empty("task"))?;
        let mut fitting = self.all_tasks()?;
        if let Some(source) = source.map(|source| source.trim_start_matches("./")) {
            let is_there = |task: &Task| {
                [task.source.as_str(), task.source.trim_end_matches(".md"), &place(task)].contains(&source)
            };
            fitting.retain(is_there);
            if fitting.is_empty() {
                return Err(Refusal::NotInNotes("that source has no task; list the tasks to find it".into()));
            }
        }
        let mut words = Words::default();
        let mut stems = |text: &str| {
            let mut stems = BTreeSet::new();
            words.each(text, |stem| stems.extend([stem]));
            stems
        };
        let asked = stems(asked);
        fitting.retain(|task| {
            asked.is_subset(&stems(&format!(
                "{} {}",
                task.text,
                task.waiting_on.as_deref().unwrap_or_default()
            )))
        });
        let is_exact = |task: &Task| words::plain(&task.text) == wanted;
        let has_exact =
            |tasks: &[Task], is_done| tasks.iter().any(|task| task.is_done == is_done && is_exact(task));
        if has_exact(&fitting, false) {
            fitting.retain(|task| !task.is_done && is_exact(task));
        } else if fitting.iter().all(|task| task.is_done) {
            fitting.truncate(1);
        } else {
            // One that is done still counts if it is the very one named, or a repeat would tick its neighbour.
            fitting.retain(|task| !task.is_done || is_exact(task));
        }
        if fitting.len() > 1 {
            // Only places, since a task's words may be outside text.
            let places = fitting
                .iter()
                .take(CANDIDATES)
                .map(|it| if it.tainted { "one from outside".into() } else { place(it) });
            let places = Vec::from_iter(places).join(", ");
            return Err(bad(format!(
                "{} tasks have those words ({places}); give more words, or the source",
                fitting.len()
            )));
        }
        fitting
            .pop()
            .ok_or_else(|| Refusal::NotInNotes("no task has those words; list the tasks to find it".into()))
    }

    fn all_tasks(&self) -> Result<Vec<Task>, Refusal> {
        let state = self.fresh()?;
        state.require_folder()?;
        let (mut tasks, mut meetings) = (Vec::new(), BTreeMap::<_, Vec<&Entry>>::new());
        for entry in state.index.file_entries().filter(|entry| !entry.facts.tasks.is_empty()) {
            match &entry.facts {
                // Any other id may have come with a template or a copy.
                facts if facts.kind == "meeting" && facts.id.parse::<MeetingId>().is_ok() => {
                    meetings.entry(&facts.id).or_default().push(entry)
                }
                facts => tasks.extend(facts.tasks.iter().map(|item| item.task.clone())),
            }
        }
        tasks.extend(meetings.into_values().flat_map(merged).map(|item| item.task));
        for task in &mut tasks {
            task.waiting_on.take_if(|who| self.is_the_owner(who));
        }
        tasks.sort_by_cached_key(|task| {
            (task.due.is_none(), task.due.clone(), task.source.clone(), task.line)
        });
        Ok(tasks)
    }

    fn is_the_owner(&self, who: &str) -> bool {
        let (who, owner) = (words::plain(who), words::plain(&self.config.owner));
        let is_named =
            !who.is_empty() && (owner.starts_with(&who) || (owner.len() > 1 && who.starts_with(&owner)));
        is_named || ME.contains(&who.join(" ").as_str())
    }

    fn shown(&self, task: Task) -> Task {
        Task { text: self.line(&task.text), waiting_on: task.waiting_on.map(|who| self.line(&who)), ..task }
    }
}

/// A revision goes to a new, numbered file if the owner has edited the one before. An item that both have is
/// listed once, as the later has it, and is done if either says so.
fn merged(mut revisions: Vec<&Entry>) -> Vec<Item> {
    revisions.sort_by_key(|entry| (entry.label.len(), &entry.label));
    revisions.into_iter().fold(Vec::new(), |earlier: Vec<Item>, revision| {
        let mut items = revision.facts.tasks.clone();
        let pairs = BTreeMap::from_iter(same_items(&earlier, &items));
        for (place, item) in earlier.into_iter().enumerate() {
            match pairs.get(&place) {
                Some(&same) => items[same].task.is_done |= item.task.is_done,
                None => items.push(item),
            }
        }
        items
    })
}

fn tasks_in(path: &str, file: &Text) -> Vec<Task> {
    let facts = parse::note(path, &file.unmarked().plain(), String::new(), file.is_marked());
    facts.tasks.into_iter().map(|item| item.task).collect()
}

pub fn place(task: &Task) -> String {
    format!("{}:{}", task.source, task.line)
}

/// The first is the default.
fn choice<T: Copy>(name: &str, value: &Option<String>, choices: [(&str, T); 3]) -> Result<T, Refusal> {
    let found =
        choices.iter().find(|(word, _)| given(value).is_none_or(|value| value.eq_ignore_ascii_case(word)));
    let [(first, _), (second, _), (third, _)] = choices;
    found.map(|it| it.1).ok_or_else(|| bad(format!("{name} is {first}, {second} or {third}")))
}

fn bad(problem: String) -> Refusal {
    Refusal::BadNotesRequest(problem)
}

pub fn refusal(error: FolderError) -> Refusal {
    use FolderError::*;
    match error {
        Outside | OddPath | NotMarkdown | NotAFile | Protected => bad(error.to_string()),
        _ => Refusal::NotesUnavailable(error.to_string()),
    }
}
