const FILES: [&str; 3] = ["events.proto", "records.proto", "state.proto"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for file in FILES {
        println!("cargo::rerun-if-changed={file}");
    }
    prost_build::Config::new()
        .bytes(["."])
        .boxed(".smsluice.state.HeldPart.part")
        .type_attribute(".smsluice.records.Id", "#[derive(PartialOrd, Ord)]")
        .compile_fds(protox::compile(FILES, ["."])?)?;
    Ok(())
}
