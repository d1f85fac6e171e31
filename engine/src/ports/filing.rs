//! Files that cos writes into the notes folder, and keeps up to date for as long as nobody edits them.

use async_trait::async_trait;

#[derive(Debug, Clone)]
pub struct Paper {
    /// Tells its files from any other's. A word of letters and digits.
    pub id: String,
    /// Where it belongs, without an ending. If that name is taken, a number is added.
    pub stem: String,
    /// Where it went last time.
    pub previous: Option<String>,
    /// If the previous file has been edited or has gone, write nothing rather than a new one.
    pub is_minor: bool,
    /// Markdown that holds outside text.
    pub text: String,
}

#[async_trait]
pub trait Filing: Send + Sync {
    /// Gives the path that it has now, once that is synced. It is safe to repeat. The error is for the owner.
    async fn file(&self, paper: Paper) -> Result<Option<String>, String>;
}
