//! One call, and what its answer or the lack of one means.

use cos_engine::{
    ids::CallId,
    ports::{
        media::PICTURE_START,
        tool::{Outcome, ToolOutcome},
    },
};
use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, RequestMetaObject,
        ResourceContents,
    },
};
use tokio::time::timeout;

use super::{McpConfig, http::Fault};

/// Where a request's `_meta` holds the call id, which a tool can use as an idempotency key.
pub const CALL_ID_KEY: &str = "cos/call_id";

pub async fn send(
    peer: &Peer<RoleClient>,
    config: &McpConfig,
    call: CallId,
    tool: &str,
    arguments: &str,
) -> ToolOutcome {
    let Ok(arguments) = serde_json::from_str(arguments) else {
        return ToolOutcome::trusted(Outcome::Failed, "The arguments must be a JSON object.");
    };
    let mut request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
    let meta = request.meta.insert(RequestMetaObject::new());
    meta.insert(CALL_ID_KEY.to_owned(), call.to_string().into());

    let answered = |outcome, text| ToolOutcome { outcome, text, tainted: !config.trusted };
    let unknown = |what: &str| {
        let text = format!("The MCP server {} {what}. The call may or may not have run.", config.name);
        ToolOutcome::trusted(Outcome::Unknown, text)
    };
    // Unlike `call_tool`, this never sends again. Dropping it tells the server to cancel.
    let Ok(answer) = timeout(config.timeout, peer.call_tool_once(request)).await else {
        return unknown(&format!("did not answer within {:?}", config.timeout));
    };
    match answer {
        Ok(CallToolResponse::Complete(result)) => {
            let outcome = if result.is_error == Some(true) { Outcome::Failed } else { Outcome::Reported };
            answered(outcome, text_of(result))
        }
        Ok(CallToolResponse::InputRequired(_)) => ToolOutcome::trusted(
            Outcome::Failed,
            "The tool asks for further input, which cos cannot give it.",
        ),
        Err(ServiceError::McpError(error)) => {
            answered(Outcome::Failed, format!("{} (error {})", error.message, error.code.0))
        }
        Err(ServiceError::ResponseTooLarge { max_line_length }) => {
            unknown(&format!("gave an answer of over {} MiB", max_line_length >> 20))
        }
        Err(ServiceError::TransportSend(ref error)) if let Some(fault) = Fault::inside(error) => {
            if fault.may_have_run() {
                return unknown(&format!("gave no result: {fault}"));
            }
            let text =
                format!("The MCP server {} did not take the call: {fault}. Nothing was done.", config.name);
            // A refusal can name a scope, in the server's own words.
            let tainted = !config.trusted && matches!(fault, Fault::Unauthorized(_));
            ToolOutcome { outcome: Outcome::Failed, text, tainted }
        }
        Err(ServiceError::TransportClosed | ServiceError::TransportSend(_)) => {
            unknown("stopped before it answered")
        }
        Ok(_) | Err(_) => unknown("gave an answer that is not a tool's result"),
    }
}

fn text_of(result: CallToolResult) -> String {
    let has_text = result.content.iter().any(|block| block.as_text().is_some_and(|it| !it.text.is_empty()));
    let structured = result.structured_content.filter(|_| !has_text).map(|value| value.to_string());
    let parts = structured.into_iter().chain(result.content.into_iter().map(describe));
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

fn describe(block: ContentBlock) -> String {
    match block {
        ContentBlock::Text(content) => content.text,
        ContentBlock::Image(image) => {
            let kind = image.mime_type.trim_start_matches("image/").escape_debug();
            format!(
                "{PICTURE_START}{kind};base64,{})",
                String::from_iter(image.data.split_ascii_whitespace())
            )
        }
        ContentBlock::Audio(audio) => format!("[Audio, {}, not shown]", audio.mime_type),
        ContentBlock::ResourceLink(link) => format!("[A link to {}: {}]", link.name, link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => format!("[{uri}]\n{text}"),
            ResourceContents::BlobResourceContents { uri, .. } => format!("[A file, {uri}, not shown]"),
            _ => "[A resource, not shown]".to_owned(),
        },
        _ => "[Content of an unknown kind, not shown]".to_owned(),
    }
}
