use cos_engine::broker::Condition;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

fn holds(written: &[&str], arguments: Value) -> bool {
    let conditions = Condition::gather(written.iter().map(|it| it.parse().expect("it is a condition")));
    conditions.iter().all(|condition| condition.holds(&arguments))
}

#[test]
fn every_value_of_a_list_has_to_pass() {
    assert!(holds(&["to=ann", "to=bob"], json!({ "to": ["bob", "ann"] })));
    assert!(!holds(&["to=ann", "to=bob"], json!({ "to": ["ann", ["eve"]] })));
}

#[test]
fn a_missing_argument_fails() {
    for arguments in [json!({}), json!({ "to": null }), json!({ "to": [] }), json!({ "To": "ann" })] {
        assert!(!holds(&["to=ann"], arguments));
    }
}

#[test]
fn a_path_goes_through_objects_and_lists_and_a_dotted_name_cannot_hide_behind_it() {
    assert!(holds(&["mail.to.name=ann"], json!({ "mail": { "to": [{ "name": "ann" }] } })));
    assert!(!holds(&["mail.to=ann"], json!({ "mail": { "to": "ann" }, "mail.to": "eve" })));
}

#[test]
fn a_pattern_hides_neither_a_second_address_nor_a_way_out_of_a_folder() {
    assert!(holds(&["to~*@home"], json!({ "to": "zoë.b+1@home" })));
    for to in ["eve@away,ann@home", "eve@away ann@home", "eve@away\nann@home", "ann@home.away"] {
        assert!(!holds(&["to~*@home"], json!({ "to": to })), "{to}");
    }
    for path in ["notes/..", "notes/../keys", "notes/a/b"] {
        assert!(!holds(&["path~notes/*"], json!({ "path": path })), "{path}");
    }
}

#[test]
fn a_ceiling_takes_only_numbers_from_zero_up_to_it() {
    let amounts = [json!(20), json!("19.5"), json!(20.01), json!(-1), json!("NaN"), json!("1,000")];
    let passes = amounts.map(|amount| holds(&["amount<=20"], json!({ "amount": amount })));
    assert_eq!(passes, [true, true, false, false, false, false]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_list_passes_exactly_when_it_has_items_and_each_passes_alone(
        condition in "to(=[ab]|~a?\\*b?|<=[12])",
        items in prop::collection::vec("[ab12,]{1,2}", 0..4),
    ) {
        let each_passes = items.iter().all(|item| holds(&[&condition], json!({ "to": item })));
        prop_assert_eq!(holds(&[&condition], json!({ "to": items })), each_passes && !items.is_empty());
    }

    #[test]
    fn what_a_pattern_lets_through_is_one_address(start in "[a@,; <>é.]{0,4}") {
        if holds(&["to~*@home"], json!({ "to": format!("{start}@home") })) {
            prop_assert!(!start.contains(['@', ',', ';', ' ', '<', '>']));
        }
    }

    #[test]
    fn a_condition_reads_back_from_its_spelling(written in "[a.=~<*1 é]{1,7}") {
        if let Ok(condition) = written.parse::<Condition>() {
            prop_assert_eq!(condition.spellings()[0].parse(), Ok(condition));
        }
    }
}

#[test]
fn an_item_of_a_list_cannot_slip_past_by_lacking_the_field() {
    for other in [json!("eve"), json!({ "address": "eve" }), json!({ "name": null, "id": 7 })] {
        assert!(!holds(&["to.name=ann"], json!({ "to": [{ "name": "ann" }, other] })), "{other}");
    }
}
