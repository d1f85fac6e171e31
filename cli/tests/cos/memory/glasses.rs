use super::*;

#[test]
fn the_glasses_browse_and_search_memories_and_threads() {
    let home = home_of(&[
        ("notes/memory/pricing.md", &PRICING.replace("date: 2027-01-02\n", "")),
        ("notes/memory/2001-01-01 old.md", "Long ago."),
        ("notes/threads/launch.md", "---\ntags: [spring]\n---\n# Launch\nThe pricing page, with [[Dana]]."),
        ("notes/threads/2001-01-01 lease.md", "Quiet."),
        ("notes/threads/move.md", "---\nstatus: Done\ndate: 2001-01-02\n---"),
        ("notes/meetings/2001-02-03 kickoff.md", "On the [[launch]]."),
        ("notes/people/Dana.md", "---\ndate: 2001-01-01\n---"),
    ]);
    let server = home.serve();
    let glasses = Web::add(&home, &server, &["glasses"]);
    let get = |path: &str| glasses.get(path).json(200);

    let status = get("/api/context/status");
    assert_eq!(status["memory"]["total"], 3);
    assert_eq!(
        ["total", "active", "stale", "resolved"].map(|count| status["threads"][count].clone()),
        [3, 1, 1, 1]
    );
    assert_eq!(get("/api/memory/overview")["by_type"], json!({ "decision": 1, "memory": 1, "person": 1 }));

    let recent = get("/api/memory?days=30&limit=undefined");
    assert_eq!((recent.as_array().unwrap().len(), &recent[0]["summary"]), (1, &json!("Pricing")));
    let id = recent[0]["id"].as_str().unwrap();
    assert_eq!(get(&format!("/api/memory/{id}"))["refs"], json!(["memory/pricing.md", "threads/launch.md"]));
    glasses.get(&format!("/api/threads/{id}")).json(404);
    let found = get("/api/memory/search?q=pricing");
    assert_eq!(
        (&found["hits"][0]["id"], &found["keywordCount"], &found["semanticAvailable"]),
        (&json!(id), &json!(1), &json!(false))
    );
    glasses.get("/api/memory/search?q=p").json(400);

    let thread = get("/api/threads?limit=1")["threads"][0].clone();
    assert_eq!(
        [&thread["name"], &thread["first_seen"], &thread["stakeholders"][0]],
        ["Launch", "2001-02-03", "Dana"]
    );
    assert_eq!(get("/api/threads/search?q=pricing")["hits"][0]["id"], thread["id"]);
    assert_eq!(get(&format!("/api/threads/{}", thread["id"].as_str().unwrap())), thread);

    fs::remove_dir_all(home.path("notes")).unwrap();
    glasses.get("/api/memory").json(503);
    assert_eq!(get("/api/context/status")["available"], false);
}
