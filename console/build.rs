//! Lists the files under site/, so that the crate can include each.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Result;
use std::path::{Path, PathBuf};

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=site");
    let site = Path::new("site").canonicalize()?;
    let mut list = String::from("&[");
    for path in files(&site)? {
        let name = path.strip_prefix(&site).expect("it was found there");
        let mut hasher = DefaultHasher::new();
        fs::read(&path)?.hash(&mut hasher);
        let tag = format!("\"{:016x}\"", hasher.finish());
        list += &format!("File {{ name: {name:?}, tag: {tag:?}, text: include_str!({path:?}) }},");
    }
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(out.join("files.rs"), list + "]")
}

fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        // Anything else is an editor's leftover.
        match path.extension().and_then(|it| it.to_str()) {
            Some("html" | "css" | "js" | "svg") => found.push(path),
            _ if path.is_dir() => found.extend(files(&path)?),
            _ => {}
        }
    }
    found.sort();
    Ok(found)
}
