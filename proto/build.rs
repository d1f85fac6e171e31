use std::{env, error::Error, fs, path::PathBuf};

const FILES: &[&str] = &[
    "attachments",
    "audit",
    "board",
    "control",
    "days",
    "devices",
    "endpoints",
    "feed",
    "gates",
    "gists",
    "lanes",
    "meetings",
    "memory",
    "rules",
    "turns",
    "upkeep",
    "views",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=cos");
    let descriptors = protox::compile(FILES.iter().map(|name| format!("cos/v1/{name}.proto")), ["."])?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), prost::Message::encode_to_vec(&descriptors))?;
    Ok(tonic_prost_build::configure().compile_fds(descriptors)?)
}
