mod files;
mod matching;
mod prices;
mod replies;
mod terms;

use super::*;
use crate::Config;

const ACME: &str = "[customers.acme]\npassword = 'pw'\n";
const ROUTE: &str = "\n[[routes]]\nsuppliers = ['carrier']\n";

fn to(number: &str) -> Query<'_> {
    Query { customer: "acme", number: number.as_bytes(), ..Query::default() }
}

/// Holds one file that a configuration names.
struct Folder(tempfile::TempDir);

impl Folder {
    fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(name), content).unwrap();
        Self(folder)
    }

    fn load(&self, text: &str) -> std::result::Result<Config, String> {
        Config::parse(text, self.0.path().join("smsluice.toml")).map_err(|error| error.to_string())
    }
}
