//! One command, one file.

mod answer;
pub mod ask;
mod attachment;
mod audit;
mod backup;
mod board;
mod brief;
mod calendar;
mod cancel;
mod chat;
mod endpoint;
mod eval;
mod export;
mod forget;
mod gates;
mod gist;
mod halt;
mod lanes;
pub mod mcp;
mod meeting;
mod memory;
mod models;
mod pair;
mod people;
mod repair;
mod replay;
mod restore;
mod rule;
mod sample;
mod schedules;
mod search;
mod serve;
mod skills;
mod status;
mod tasks;
mod tools;
mod trace;
mod transcribe;
mod turn;
mod turns;
mod verify;
mod voice;
mod why;
mod workspace;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Subcommand;
use cos_replay::keep::sled_reader;

use crate::{home::Home, show::Out};

#[derive(Subcommand)]
pub enum Command {
    /// Run the server, for devices and for work that goes on unattended
    Serve,
    /// Have a conversation
    Chat(chat::Chat),
    /// Ask one thing
    Ask(ask::Ask),
    /// Show a turn
    Turn(turn::ShowTurn),
    /// List the latest turns
    Turns(turns::ListTurns),
    /// Show the day's events, or those of other days
    Calendar(calendar::Calendar),
    /// Show the latest morning brief, make one, or set it up
    Brief(brief::Brief),
    /// List, set and cancel reminders
    Reminders(schedules::Reminders),
    /// List, make and steer recurring jobs
    Jobs(schedules::Jobs),
    /// Search the notes, the meetings and past turns
    Search(search::Search),
    /// List the tasks in the notes, add one, or tick one
    Tasks(tasks::Tasks),
    /// Look somebody up in the notes and their vCards
    People(people::People),
    /// List the skills, which you call as /name
    Skills,
    /// Show or build the search index, and follow links between notes
    #[command(subcommand)]
    Memory(memory::Memory),
    /// List the gates that wait for an answer
    Gates,
    /// Let a call run or, after an unknown outcome, run again
    Approve(answer::Approve),
    /// Refuse a call or, after an unknown outcome, drop it
    Deny(answer::Deny),
    /// Answer a question
    Answer(answer::AnswerQuestion),
    /// Approve calls ahead, or take that back
    #[command(subcommand)]
    Rule(rule::Rule),
    /// List the tools with their classes, and say why any is not on offer
    Tools,
    /// List the models that can answer, and say why any cannot
    Models(models::Models),
    /// Chat in a made-up owner's home, with your models
    Sample(sample::Sample),
    /// Judge a model by scenarios, each played in a scratch home
    Eval(eval::Eval),
    #[command(hide = true)]
    ServeProps { file: std::path::PathBuf, source: String },
    /// List the lanes, and say why any is not on offer
    Lanes,
    /// Print an attachment's text, or save its picture
    Attachment(attachment::Attachment),
    /// Sum up a reply or a meeting in three lines
    Gist(gist::Gist),
    /// Search the dashboard's board, or show a ticket, the goals or the project's history
    Board(board::Board),
    /// Print the words of an audio file
    Transcribe(transcribe::Transcribe),
    /// Stop a turn
    Cancel(cancel::Cancel),
    /// Stop all actions until `cos resume`
    Halt,
    /// Lift a halt, and let parked turns go on
    Resume,
    /// Show the model, the open work and any problems
    Status,
    /// Record, import and read meetings
    #[command(subcommand)]
    Meeting(meeting::Meeting),
    /// Teach cos whose voice is whose
    #[command(subcommand)]
    Voice(voice::Voice),
    /// Give a device or a program a token, or take it away
    #[command(subcommand)]
    Endpoint(endpoint::Endpoint),
    /// Be an MCP server on standard input and output or, with a command, manage the ones that cos uses
    Mcp(mcp::Mcp),
    /// Show what happened: the events, the actions taken, or the models' usage
    Audit(audit::Audit),
    /// Show the chain of causes behind an event
    Why(why::Why),
    /// Show where a turn's time went
    Trace(trace::Trace),
    /// Rebuild the state from the events, and check it, show it, or try another model on it
    Replay(replay::Replay),
    /// Save some turns as a bundle that another machine can review
    Export(export::Export),
    /// Check both copies of the log, and print its head
    Verify(verify::Verify),
    /// Rebuild a damaged log from what its two copies still hold
    Repair,
    /// Write the log, the key and the home's other files to one file
    Backup(backup::Backup),
    /// Fill an empty home from a backup
    Restore(restore::Restore),
    /// Erase what was said and done in a turn, a conversation or a meeting, or before a date
    Forget(forget::Forget),
    #[command(name = cos_media::worker::COMMAND, hide = true)]
    ConvertAttachment,
    #[command(name = sled_reader::COMMAND, hide = true)]
    ReadSled { what: String, folder: PathBuf },
}

impl Command {
    pub async fn run(self, home: &Home, out: Out) -> Result<ExitCode> {
        match self {
            Self::Serve => serve::run(home, out).await,
            Self::Chat(chat) => chat.run(home, out).await,
            Self::Ask(ask) => ask.run(home, out).await,
            Self::Turn(turn) => turn.run(home, out).await,
            Self::Turns(turns) => turns.run(home, out).await,
            Self::Calendar(calendar) => calendar.run(home, out).await,
            Self::Brief(brief) => brief.run(home, out).await,
            Self::Reminders(reminders) => reminders.run(home, out).await,
            Self::Jobs(jobs) => jobs.run(home, out).await,
            Self::Search(search) => search.run(home, out).await,
            Self::Tasks(tasks) => tasks.run(home, out).await,
            Self::People(people) => people.run(home, out).await,
            Self::Skills => skills::run(home, out).await,
            Self::Memory(memory) => memory.run(home, out).await,
            Self::Gates => gates::run(home, out).await,
            Self::Approve(approve) => approve.run(home, out).await,
            Self::Deny(deny) => deny.run(home, out).await,
            Self::Answer(answer) => answer.run(home, out).await,
            Self::Rule(rule) => rule.run(home, out).await,
            Self::Tools => tools::run(home, out).await,
            Self::Sample(sample) => sample.run(home, out).await,
            Self::Eval(eval) => eval.run(home, out).await,
            Self::ServeProps { file, source } => {
                crate::sample::props::serve(&file, &source).await.map(|()| ExitCode::SUCCESS)
            }
            Self::Models(models) => models.run(home, out).await,
            Self::Lanes => lanes::run(home, out).await,
            Self::Attachment(attachment) => attachment.run(home, out).await,
            Self::Gist(gist) => gist.run(home, out).await,
            Self::ConvertAttachment => Ok(cos_media::worker::serve().map(|()| ExitCode::SUCCESS)?),
            Self::Board(board) => board.run(home, out).await,
            Self::Transcribe(transcribe) => transcribe.run(home, out).await,
            Self::Cancel(cancel) => cancel.run(home, out).await,
            Self::Halt => halt::halt(home, out).await,
            Self::Resume => halt::resume(home, out).await,
            Self::Status => status::run(home, out).await,
            Self::Meeting(meeting) => meeting.run(home, out).await,
            Self::Voice(voice) => voice.run(home, out).await,
            Self::Endpoint(endpoint) => endpoint.run(home, out).await,
            Self::Mcp(mcp) => mcp.run(home, out).await,
            Self::Audit(audit) => audit.run(home, out).await,
            Self::Why(why) => why.run(home, out).await,
            Self::Trace(trace) => trace.run(home, out).await,
            Self::Replay(replay) => replay.run(home, out).await,
            Self::Export(export) => export.run(home, out).await,
            Self::Verify(verify) => verify.run(home, out).await,
            Self::Repair => repair::run(home, out).await,
            Self::Backup(backup) => backup.run(home, out).await,
            Self::Restore(restore) => restore.run(home, out),
            Self::Forget(forget) => forget.run(home, out).await,
            Self::ReadSled { what, folder } => {
                Ok(sled_reader::serve(&what, &folder).map(|()| ExitCode::SUCCESS)?)
            }
        }
    }
}
