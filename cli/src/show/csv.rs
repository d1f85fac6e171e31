//! Rows for a spreadsheet, in which stored text stays text.

use serde_json::Value;

use super::safe;

/// A cell that starts with one of these is a formula. Some programs take their wide forms too.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

pub fn row(columns: &[&str], object: &Value) -> String {
    let cell = |column: &&str| match &object[column] {
        Value::Null => String::new(),
        plain @ (Value::Number(_) | Value::Bool(_)) => plain.to_string(),
        Value::String(text) => quoted(text),
        nested => quoted(&nested.to_string()),
    };
    columns.iter().map(cell).collect::<Vec<_>>().join(",")
}

/// Where the decimal mark is a comma, a spreadsheet starts a new cell at each semicolon, even within quotes.
fn quoted(text: &str) -> String {
    let defused = |part: &str| {
        let is_formula =
            part.trim_start_matches(|it: char| it.is_whitespace() || it == '"').starts_with(FORMULA_STARTS);
        format!("{}{}", if is_formula { "'" } else { "" }, part.replace('"', "\"\""))
    };
    format!("\"{}\"", safe::line(text).split(';').map(defused).collect::<Vec<_>>().join(";"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_cell_is_a_formula_or_breaks_its_row() {
        let cells =
            json!({ "a": "=1+1", "b": " @SUM(A1)", "c": "x;-2", "d": "\t=1\n\"hi\", Zoë", "e": 7, "f": [1] });
        assert_eq!(
            row(&["a", "b", "c", "d", "e", "f", "absent"], &cells),
            r#""'=1+1","' @SUM(A1)","x;'-2","\u0009=1\u000a""hi"", Zoë",7,"[1]","#
        );
    }
}
