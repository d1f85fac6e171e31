//! Props: tools whose results a scenario writes itself, so that a model can be watched without anything being sent.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, Result};
use cos_engine::{log::At, ports::tool::Class};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, object,
    },
    service::RequestContext,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::commands::mcp::serve_on_stdio;

/// By their source, and then their own name.
pub type Props = BTreeMap<String, Tools>;
pub type Tools = BTreeMap<String, Prop>;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prop {
    pub class: Class,
    description: String,
    /// Each is text, and required.
    #[serde(default)]
    arguments: Vec<String>,
    result: String,
    #[serde(default)]
    fails: bool,
}

struct Server(Tools);

/// As an MCP server, so that its calls take the path of a real one's.
pub async fn serve(file: &Path, source: &str) -> Result<()> {
    let mut props: Props = toml::from_str(&fs::read_to_string(file).at(file)?)?;
    serve_on_stdio(Server(props.remove(source).context("the file has no such source")?)).await
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tool = |(name, prop): (&String, &Prop)| {
            let properties =
                Value::from_iter(prop.arguments.iter().map(|it| (it, json!({ "type": "string" }))));
            let schema = json!({ "type": "object", "properties": properties, "required": prop.arguments });
            Tool::new(name.clone(), prop.description.clone(), object(schema))
        };
        Ok(ListToolsResult::with_all_items(self.0.iter().map(tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let prop =
            self.0.get(&*request.name).ok_or(ErrorData::invalid_params("there is no such tool", None))?;
        let content = vec![ContentBlock::text(prop.result.clone())];
        Ok(if prop.fails { CallToolResult::error(content) } else { CallToolResult::success(content) }.into())
    }
}
