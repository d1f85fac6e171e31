//! The tools on the memory, and their results in words.

use std::sync::Arc;

use async_trait::async_trait;
use cos_engine::{
    driver::Folded,
    ids::{ToolName, TurnId},
    log::LogError,
    ports::{
        memory::{Hit, Memory, NewTask, Person, Query, Task, TaskQuery, Ticked},
        tool::{
            Class::{self, Draft, Read},
            Outcome,
            Prominence::{self, Everyday, Occasional},
            Tool, ToolOutcome, Traits,
        },
    },
    refusal::Refusal,
    turn::Turn,
};
use serde::Deserialize;
use tokio::{task::spawn_blocking, time::timeout};

use super::{Library, given, past, people::described, tasks::place};
use crate::{
    builtin::{Call, Entry, Runner, WrongArguments},
    folders::{
        confirmed,
        error::FolderError,
        folder::{Folder, Writer},
        reported,
    },
    limits::{FOLDER_TIMEOUT, PAGE_BYTES, memory::CANDIDATES},
    page::page,
};

/// Blocks, so it runs on a thread of the pool.
type Work = fn(&Library, &Call) -> Result<ToolOutcome, Fault>;

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Arguments(#[from] WrongArguments),
    #[error(transparent)]
    Folder(#[from] FolderError),
    #[error("That cannot be done: {0}.")]
    Refused(#[from] Refusal),
    #[error("That cannot be done: {0}.")]
    Log(#[from] LogError),
}

struct MemoryTool(Arc<Library>, Work);

#[rustfmt::skip]
pub fn entries(library: &Arc<Library>) -> impl Iterator<Item = Entry> {
    let rows: [(Tool, Work); 7] = [
        (tool("memory.search", Read, Everyday,
            "Search the owner's notes, meetings and past messages. Cite the sources. With no query, lists the newest.",
            r#"{"query":{"type":"string"},"type":{"type":"string","description":"decision, meeting, turn, person..."},"tag":{"type":"string"},"status":{"type":"string"},"since":{"type":"string"},"limit":{"type":"integer"}}"#,
            "[]"), search),
        (tool("memory.record", Draft, Occasional("remember* record* note* decid* decision* agree* save keep log write"),
            "Write down a decision or a fact worth keeping, as a new note.",
            r#"{"title":{"type":"string"},"text":{"type":"string"},"type":{"type":"string","description":"note or decision"},"tags":{"type":"array","items":{"type":"string"}}}"#,
            r#"["title","text"]"#), record),
        (tool("memory.links", Read, Occasional("link* backlink* related connect* mention* prepare prep background"),
            "List the notes that a note links to, and those that link to it.",
            r#"{"path":{"type":"string"}}"#, r#"["path"]"#), links),
        (tool("tasks.list", Read,
            Occasional("task* todo* to-do* do due overdue wait* owe* action* pending open outstanding plate today week priorit* prepare deadline* follow* chase"),
            "List tasks from the notes and meetings: the owner's own, or those that wait on others.",
            r#"{"kind":{"enum":["mine","waiting"]},"due_by":{"type":"string","description":"YYYY-MM-DD"},"status":{"enum":["open","done","all"]}}"#,
            "[]"), list_tasks),
        (tool("tasks.add", Draft, Occasional("task* todo* to-do* add due wait* need must list follow* chase"),
            "Add a task. waiting_on names whoever else has to do it.",
            r#"{"text":{"type":"string"},"due":{"type":"string","description":"YYYY-MM-DD"},"waiting_on":{"type":"string"}}"#,
            r#"["text"]"#), add_task),
        (tool("tasks.done", Draft, Occasional("task* todo* done did finish* complet* tick* check* mark* close* sent paid"),
            "Tick the task that has these words.",
            r#"{"task":{"type":"string"},"source":{"type":"string"}}"#, r#"["task"]"#), finish_task),
        (tool("people.find", Read,
            Occasional("text sms message call phone ring mail email e-mail send tell ask write reply invite number address contact* who"),
            "Look up a person's numbers and addresses. Use it before contacting anybody by name.",
            r#"{"name":{"type":"string"}}"#, r#"["name"]"#), find_person),
    ];
    let listed = rows.map(|(tool, work)| Entry::of(tool, MemoryTool(library.clone(), work), true));
    listed.into_iter().chain([Entry::of(skill_loader(), MemoryTool(library.clone(), load_skill), false)])
}

/// Only an owner who has skills is offered it.
pub fn skill_loader() -> Tool {
    let properties = r#"{"name":{"type":"string"},"file":{"type":"string"},"offset":{"type":"integer"}}"#;
    let description = "Load a skill, or a Markdown file of its own that it refers to.";
    tool("skills.load", Read, Everyday, description, properties, r#"["name"]"#)
}

/// Each write here is safe to repeat.
fn tool(
    name: &'static str,
    class: Class,
    prominence: Prominence,
    about: &str,
    properties: &str,
    required: &str,
) -> Tool {
    let required = if required == "[]" { String::new() } else { format!(r#","required":{required}"#) };
    Tool {
        name: ToolName::fixed(name),
        description: about.into(),
        parameters: format!(r#"{{"type":"object","properties":{properties}{required}}}"#),
        traits: Traits { class, idempotent: class == Draft },
        prominence,
    }
}

#[async_trait]
impl Runner for MemoryTool {
    async fn run(&self, call: Call) -> ToolOutcome {
        let (library, work) = (self.0.clone(), self.1);
        match timeout(FOLDER_TIMEOUT, spawn_blocking(move || work(&library, &call))).await {
            Ok(Ok(outcome)) => outcome.unwrap_or_else(|fault| {
                ToolOutcome::trusted(Outcome::Failed, fault.to_string().replace("..", "."))
            }),
            Ok(Err(_)) | Err(_) => {
                ToolOutcome::trusted(Outcome::Unknown, "The notes did not answer. Check their disk.")
            }
        }
    }
}

fn turn_of(library: &Library, id: TurnId) -> Result<Turn, LogError> {
    Ok(Folded::<Turn>::load(&*library.log().ok_or(LogError::Closed)?, id)?.state)
}

impl Library {
    /// Whether a turn's words are a program's, and so not the owner's. If that cannot be told, they are.
    pub(crate) fn is_a_programs(&self, turn: TurnId) -> bool {
        let confinement = || past::confined_to(&*self.log().ok_or(LogError::Closed)?, &turn_of(self, turn)?);
        !matches!(confinement(), Ok(None))
    }
}

fn search(library: &Library, call: &Call) -> Result<ToolOutcome, Fault> {
    let viewer =
        past::confined_to(&*library.log().ok_or(LogError::Closed)?, &turn_of(library, call.id.turn)?)?;
    let found = library.recall(&call.parse::<Query>()?, viewer.as_ref())?;
    let line = |hit: &Hit| {
        let place =
            if hit.offset < PAGE_BYTES / 2 { String::new() } else { format!(" [offset {}]", hit.offset) };
        (format!("{}\n  {}{place}", heading(hit), hit.snippet), hit.tainted)
    };
    let mut outcome = listing(found.hits.iter().map(line), found.total, "Nothing was found.");
    if library.state()?.folder_fault.is_some() {
        outcome.text += "\n[The notes folder cannot be opened, so no note was searched.]";
    } else if found.unreadable > 0 {
        outcome.text +=
            &format!("\n[Files that could not be searched: {}. `cos status` names them.]", found.unreadable);
    }
    Ok(outcome)
}

fn record(library: &Library, call: &Call) -> Result<ToolOutcome, Fault> {
    let mut turn = turn_of(library, call.id.turn)?;
    // A lane's turn has no number of its own.
    if let Some(mandate) = &turn.mandate {
        turn = turn_of(library, mandate.parent.turn)?;
    }
    let turn = turn.accepted.ok_or(Refusal::UnknownTurn(call.id.turn))?;
    Ok(confirmed(format!("Recorded in {}.", library.record(&call.parse()?, call.id, &turn, call.tainted)?)))
}

fn links(library: &Library, call: &Call) -> Result<ToolOutcome, Fault> {
    #[derive(Deserialize)]
    struct Arguments {
        path: String,
    }
    let note = library.note(&call.parse::<Arguments>()?.path)?;
    let line =
        |way: &str, hit: &Hit| (format!("{} ({way})", heading(hit)), hit.tainted || note.about.tainted);
    let out = note.links.iter().map(|hit| line("it links here", hit));
    let back = note.backlinks.iter().map(|hit| line("links to it", hit));
    let missing =
        note.dangling.iter().map(|name| (format!("- {name} (linked, and no note)"), note.about.tainted));
    let count = note.links.len() + note.backlinks.len() + note.dangling.len();
    Ok(listing(out.chain(back).chain(missing), count, "It has no links either way."))
}

fn list_tasks(library: &Library, call: &Call) -> Result<ToolOutcome, Fault> {
    let (tasks, today) = (library.tasks(&call.parse::<TaskQuery>()?)?, library.today());
    Ok(listing(tasks.iter().map(|task| (task_line(task, &today), task.tainted)), tasks.len(), "No tasks."))
}

fn add_task(library: &Library, call: &Call) -> Result<ToolOutcome, Fault> {
    let task = library.add_task(&NewTask { tainted: call.tainted, ..call.parse()? })?;
    Ok(confirmed(format!("Added:\n{}", task_line(&task, &library.today()))))
}

fn finish_task(library: &Library, call: &Call) -> Result<ToolOutcome, Fault> {
    #[derive(Deserialize)]
    struct Arguments {
        task: String,
        source: Option<String>,
    }
    let Arguments { task, source } = call.parse()?;
    let Ticked { task, was_done } = library.finish_task(&task, given(&source))?;
    if was_done {
        let text = format!("Nothing was changed. This task was done already:\n{}", task_line(&task, ""));
        return Ok(reported(text, task.tainted));
    }
    Ok(ToolOutcome { tainted: task.tainted, ..confirmed(format!("Done:\n{}", task_line(&task, ""))) })
}

fn find_person(library: &Library, call: &Call) -> Result<ToolOutcome, Fault> {
    #[derive(Deserialize)]
    struct Arguments {
        name: String,
    }
    let people = library.people(&call.parse::<Arguments>()?.name)?;
    let lines = people.iter().take(CANDIDATES).map(|person| (person_line(person), person.tainted));
    let mut outcome =
        listing(lines, people.len(), "Nobody has that name. Ask the owner, and do not guess an address.");
    if people.len() > 1 {
        outcome.text += "\nSeveral people fit. Ask the owner which is meant, and do not choose.";
    }
    Ok(outcome)
}

fn load_skill(library: &Library, call: &Call) -> Result<ToolOutcome, Fault> {
    #[derive(Deserialize)]
    struct Arguments {
        name: String,
        file: Option<String>,
        offset: Option<usize>,
    }
    let Arguments { name, file, offset } = call.parse()?;
    let skill =
        library.skill(&name).ok_or_else(|| Refusal::NotInNotes("there is no skill of that name".into()))?;
    let (text, tainted) = match given(&file) {
        None => (skill.instructions, false),
        Some(file) => {
            let folder = Folder::of_notes(&skill.folder, Writer { id: call.id.to_string(), tainted: false })?;
            folder.view(&folder.find(file)?)
        }
    };
    let redactor = &library.surroundings.get().ok_or(LogError::Closed)?.redactor;
    Ok(reported(page(&text, offset, redactor).map_err(FolderError::from)?, tainted))
}

/// As many lines as fit. Only those that are shown can make it outside text.
fn listing(lines: impl Iterator<Item = (String, bool)>, total: usize, if_empty: &str) -> ToolOutcome {
    let (mut shown, mut bytes, mut tainted) = (Vec::new(), 0, false);
    for (line, is_tainted) in lines {
        bytes += line.len() + 1;
        if bytes > PAGE_BYTES {
            break;
        }
        tainted |= is_tainted;
        shown.push(line);
    }
    match total - shown.len() {
        _ if shown.is_empty() => shown.push(if_empty.into()),
        0 => {}
        more => shown.push(format!("[And {more} more.]")),
    }
    reported(shown.join("\n"), tainted)
}

fn heading(Hit { source, title, kind, date, status, .. }: &Hit) -> String {
    let title = if title.is_empty() { String::new() } else { format!("{title}: ") };
    let facets =
        Vec::from_iter([kind, date, status].into_iter().filter(|it| !it.is_empty()).cloned()).join(", ");
    format!("- {title}{source} ({facets})")
}

fn task_line(task: &Task, today: &str) -> String {
    let due = task.due.as_ref().map(|due| match !task.is_done && due.as_str() < today {
        true => format!(", overdue since {due}"),
        false => format!(", due {due}"),
    });
    let who = task
        .waiting_on
        .as_ref()
        .map(|who| if who.is_empty() { ", waiting".into() } else { format!(", waiting on {who}") });
    let mark = if task.is_done { 'x' } else { ' ' };
    format!(
        "- [{mark}] {}{}{} ({})",
        task.text,
        who.unwrap_or_default(),
        due.unwrap_or_default(),
        place(task)
    )
}

fn person_line(person: &Person) -> String {
    let organisation = Some(person.organisation.clone()).filter(|name| !name.is_empty());
    let addresses = person.phones.iter().chain(&person.emails).map(described);
    let details = Vec::from_iter([person.name.clone()].into_iter().chain(organisation).chain(addresses));
    format!("- {} ({})", details.join(", "), person.sources.join(", "))
}
