use clap::{Args, ValueEnum};
use cos_proto::v1::{SubmitRequest, WorkspaceMode};

/// The options with which `ask` and `chat` name a workspace.
#[derive(Args, Default)]
pub struct InWorkspace {
    /// Let an agent CLI answer with its own tools, in this one of [workspaces]
    #[arg(long, value_name = "NAME")]
    workspace: Option<String>,
    /// What it may do there
    #[arg(long, requires = "workspace")]
    mode: Option<Mode>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Mode {
    /// Only read; the default
    Ask,
    /// Also edit and run commands, asking each time
    Edit,
}

impl InWorkspace {
    /// The conversation that its turns go to, unless another is named.
    pub fn conversation(&self) -> Option<String> {
        self.workspace.as_deref().map(cos_engine::workspace::conversation)
    }

    pub fn request(&self) -> SubmitRequest {
        let mode =
            if self.mode == Some(Mode::Edit) { WorkspaceMode::Edit } else { WorkspaceMode::Unspecified };
        let workspace = self.workspace.clone().unwrap_or_default();
        SubmitRequest { workspace, mode: mode.into(), ..SubmitRequest::default() }
    }
}
