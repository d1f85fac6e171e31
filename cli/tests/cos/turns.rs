//! Turns that nothing interrupts.

use crate::harness::*;

#[tokio::test]
async fn a_message_is_sent_once_its_gate_is_approved() {
    let home = home();
    let server = home.serve();
    assert_eq!(Api::host(&home, &server).ask("hello").await.reply, "You said: hello");

    let turn = home.ask(&text_sam("late"));
    assert_eq!(turn["state"], "waiting");
    assert_eq!(home.phone.sent(), []);

    home.json(&["approve", gate_id(&turn)]);
    let turn = home.json(&["turn", turn_id(&turn), "--wait"]);
    assert_eq!(turn["state"], "completed");
    assert_eq!(turn["receipts"][0]["status"], "reported");
    assert_eq!(home.phone.sent().len(), 1);
    server.stop();
}
