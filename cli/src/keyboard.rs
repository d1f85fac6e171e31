//! Reads lines from the terminal, without blocking the runtime.

use std::{
    io::{self, IsTerminal},
    sync::Arc,
};

use anyhow::Result;
use parking_lot::Mutex;
use rustix::termios::{self, OptionalActions, QueueSelector, Termios};
use rustyline::{DefaultEditor, ExternalPrinter, error::ReadlineError};

pub enum Typed {
    Line(String),
    /// Ctrl-C.
    Interrupt,
    End,
}

pub struct Keyboard {
    editor: Arc<Mutex<DefaultEditor>>,
    /// Put back at the end, since a signal can stop cos in the middle of a line.
    modes: Option<Termios>,
}

impl Keyboard {
    pub fn new() -> Result<Self> {
        let modes = io::stdin().is_terminal().then(|| termios::tcgetattr(io::stdin())).transpose()?;
        Ok(Self { editor: Arc::new(Mutex::new(DefaultEditor::new()?)), modes })
    }

    /// A line that the arrow keys can bring back. That history stays in memory.
    pub async fn message(&self, prompt: &str) -> Result<Typed> {
        let typed = self.read(prompt, "").await?;
        if let Typed::Line(line) = &typed {
            self.editor.lock().add_history_entry(line)?;
        }
        Ok(typed)
    }

    /// Prints above the line that is being typed.
    pub fn printer(&self) -> impl FnMut(String) + use<> {
        let mut printer = self.editor.lock().create_external_printer().ok();
        move |text| {
            if printer.as_mut().is_none_or(|it| it.print(format!("{text}\n")).is_err()) {
                aside!("{text}");
            }
        }
    }

    /// Whatever was typed before the question showed is not an answer to it.
    pub async fn answer(&self, prompt: &str) -> Result<Typed> {
        termios::tcflush(io::stdin(), QueueSelector::IFlush)?;
        // The other editor may have read ahead too.
        Self { editor: Arc::new(Mutex::new(DefaultEditor::new()?)), modes: None }.read(prompt, "").await
    }

    /// Starts with `text` on the line.
    pub async fn edit(&self, prompt: &str, text: &str) -> Result<Typed> {
        self.read(prompt, text).await
    }

    async fn read(&self, prompt: &str, text: &str) -> Result<Typed> {
        let (editor, prompt, text) = (self.editor.clone(), prompt.to_owned(), text.to_owned());
        match tokio::task::spawn_blocking(move || editor.lock().readline_with_initial(&prompt, (&text, "")))
            .await?
        {
            Ok(line) => Ok(Typed::Line(line)),
            Err(ReadlineError::Interrupted) => Ok(Typed::Interrupt),
            Err(ReadlineError::Eof) => Ok(Typed::End),
            Err(cause) => Err(cause.into()),
        }
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        if let Some(modes) = &self.modes {
            // It fails only once the terminal is gone.
            termios::tcsetattr(io::stdin(), OptionalActions::Now, modes).unwrap_or_default();
        }
    }
}
