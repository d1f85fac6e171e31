//! What holds for every provider. To add one, implement `Subject` and name it in `conformance!` below.
#![cfg(test)]

mod agents;
mod cases;
mod servers;

use std::{any::Any, sync::Arc};

use async_trait::async_trait;
use cos_engine::ports::{
    agent::Cli,
    model::{Model, ModelFault},
};
use cos_fixtures::model_server::{Answer, Api};

#[async_trait]
trait Subject {
    /// What the far side sends for `answer`, as events or lines. The last is the end marker.
    fn frames(&self, answer: &Answer) -> Vec<String>;

    /// The real model, whose far side plays one of `plays` for each request in turn, and refuses any request
    /// that the real one would.
    async fn stage(&self, plays: Vec<Play>) -> Stage;
}

enum Play {
    /// These pieces, each written by itself, and then a clean end of the stream.
    Send(Vec<Vec<u8>>),
    /// These bytes, and then silence.
    Stall(Vec<u8>),
    /// A refusal of this kind, in the provider's own words.
    Refuse(ModelFault),
}

struct Stage {
    model: Arc<dyn Model>,
    /// The stand-in, kept for as long as the model.
    _far_side: Box<dyn Any + Send>,
}

macro_rules! conformance {
    ($($name:ident: $subject:expr,)*) => {$(
        mod $name {
            use super::*;

            conformance!(@untruncated $subject);
            conformance!(@cases $subject; a_reply_cut_by_the_output_limit_makes_no_call);
        }
    )*};
    (@untruncated $subject:expr) => {
        conformance!(@cases $subject;
            a_stream_split_anywhere_gives_the_same_completion
            a_stream_ended_anywhere_is_never_a_completion
            an_error_after_a_good_start_fails_the_reply
            a_stall_ends_in_an_error_after_the_text_so_far
            parallel_calls_stay_apart_and_their_results_are_accepted
            refusals_are_told_apart
            a_history_that_other_providers_made_is_accepted
        );
    };
    (@cases $subject:expr; $($case:ident)*) => {$(
        #[tokio::test]
        async fn $case() {
            cases::$case(&$subject).await;
        }
    )*};
}

conformance! {
    openai: Api::OpenAi,
    anthropic: Api::Anthropic,
    ollama: Api::Ollama,
    claude: Cli::Claude,
}

// These two never say that the output limit cut a reply.
mod codex {
    use super::*;

    conformance!(@untruncated Cli::Codex);
}

mod cursor {
    use super::*;

    conformance!(@untruncated Cli::Cursor);
}
