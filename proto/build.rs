const FILES: &[&str] = &[
    "accounts.proto",
    "alerts.proto",
    "events.proto",
    "exports.proto",
    "history.proto",
    "pdu.proto",
    "rates.proto",
    "records.proto",
    "state.proto",
    "tally.proto",
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for file in FILES {
        println!("cargo::rerun-if-changed={file}");
    }
    prost_build::Config::new()
        .prost_path("::stream::wire")
        // Not the history package, whose byte strings grow in place.
        .bytes([".smsluice.records", ".smsluice.state", ".smsluice.exports.Entries"])
        .boxed(".smsluice.state.HeldPart.part")
        .boxed(".smsluice.records.Message.rewriting")
        .boxed(".smsluice.records.Part.callback")
        .boxed(".smsluice.records.Message.callback")
        .type_attribute(".smsluice.records.Id", "#[derive(PartialOrd, Ord)]")
        .compile_fds(protox::compile(FILES, ["."])?)?;
    Ok(())
}
