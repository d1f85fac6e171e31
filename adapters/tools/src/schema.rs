//! Holds a call's arguments against its tool's JSON Schema.

use std::collections::HashMap;

use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use parking_lot::Mutex;
use serde_json::Value;

use crate::limits;

const LOCATION: &str = "urn:cos:tool";

/// Each schema is compiled when it is first needed.
#[derive(Default)]
pub struct Validator(Mutex<HashMap<String, Option<(Schemas, SchemaIndex)>>>);

impl Validator {
    /// A schema that cannot be compiled objects to nothing: the tool's own server still has its say.
    pub fn objection(&self, schema: &str, arguments: &Value) -> Option<String> {
        let mut compiled = self.0.lock();
        if !compiled.contains_key(schema) {
            if compiled.len() >= limits::COMPILED_SCHEMAS {
                compiled.clear();
            }
            compiled.insert(schema.into(), compile(schema));
        }
        let (schemas, index) = compiled.get(schema)?.as_ref()?;
        let mut faults = Vec::new();
        gather(&schemas.validate(arguments, *index).err()?, &mut faults);
        let mut text = faults.join("\n");
        text.truncate(text.floor_char_boundary(limits::OBJECTION_BYTES));
        Some(text)
    }
}

fn compile(schema: &str) -> Option<(Schemas, SchemaIndex)> {
    let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
    // A server's schema must not make cos read a file.
    compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    compiler.add_resource(LOCATION, serde_json::from_str(schema).ok()?).ok()?;
    let index = compiler.compile(LOCATION, &mut schemas).ok()?;
    Some((schemas, index))
}

fn gather(error: &ValidationError, faults: &mut Vec<String>) {
    match error.causes.as_slice() {
        [] => faults.push(format!("at \"{}\": {}", error.instance_location, error.kind)),
        causes => causes.iter().for_each(|cause| gather(cause, faults)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_fault_is_named_with_its_place() {
        let schema =
            json!({ "properties": { "to": { "type": "string" } }, "required": ["to", "text"] }).to_string();
        let validator = Validator::default();
        assert_eq!(validator.objection(&schema, &json!({ "to": "+15550100", "text": "Hi" })), None);
        let objection = validator.objection(&schema, &json!({ "to": 5 })).unwrap();
        assert!(objection.contains("'text'") && objection.contains("at \"/to\": want string"), "{objection}");
    }

    #[test]
    fn a_schema_cannot_bring_in_a_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "false").unwrap();
        let schema = json!({ "$ref": format!("file://{}", file.path().display()) }).to_string();
        assert_eq!(Validator::default().objection(&schema, &json!({})), None);
    }
}
