//! Which of a folder's files are sheets, and ready to be read.

use std::collections::BTreeSet;
use std::time::UNIX_EPOCH;

use aws_lc_rs::digest::{SHA256, digest};
use catalogue::rates::Source;
use folder::Entry;
use foldhash::{HashMap, HashSet};

/// XLS is there to be refused aloud.
const ENDINGS: [&str; 5] = [".csv", ".tsv", ".xlsx", ".xlsm", ".xls"];
const MARKERS: [&str; 6] = [".done", ".ok", ".ready", ".complete", ".fin", ".trg"];
const TEMPORARY: [&str; 7] =
    ["tmp", "temp", "partial", "filepart", "crdownload", "uploading", "inprogress"];
/// Of more sheets than this, the oldest are not looked at, which bounds the ledger.
const SHEETS: usize = 20_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Ready {
    pub file: Entry,
    pub is_marked: bool,
    /// It differs once the file has changed, or has got its marker.
    pub stamp: u64,
}

pub(crate) struct Survey {
    /// Oldest first.
    pub ready: Vec<Ready>,
    /// The stamps that are still worth remembering.
    pub seen: Vec<u64>,
}

/// Remembers a folder as it was at the last poll.
#[derive(Default)]
pub(crate) struct Watch {
    last: HashSet<u64>,
}

impl Watch {
    /// `seen` has the stamps of the files that have been dealt with.
    pub fn poll(&mut self, source: &Source, listing: &[Entry], seen: &[u64]) -> Survey {
        let names = HashMap::from_iter(listing.iter().map(|it| (it.name.to_lowercase(), it)));
        let markers = source.marker.as_deref().map_or(MARKERS.to_vec(), |it| vec![it]);
        let has_marker = |file: &Entry| {
            let name = file.name.to_lowercase();
            let stems = [&*name, name.rsplit_once('.').map_or(&name, |it| it.0)];
            let found = |(stem, ending)| names.get(&format!("{stem}{ending}"));
            let all = stems.into_iter().flat_map(|stem| markers.iter().map(move |it| (stem, it)));
            // An older marker is left over from the last file of that name.
            all.filter_map(found).any(|marker| marker.modified >= file.modified)
        };
        let mut sheets = Vec::from_iter(listing.iter().filter(|it| is_sheet(it, source, &markers)));
        sheets.sort_by_key(|it| (it.modified, &it.name));
        sheets.drain(..sheets.len().saturating_sub(SHEETS));

        let (seen, mut survey) =
            (BTreeSet::from_iter(seen), Survey { ready: vec![], seen: vec![] });
        let last = std::mem::take(&mut self.last);
        for file in sheets {
            let (plain, marked) = (stamp(file), stamp(file) | 1);
            self.last.insert(plain);
            if seen.contains(&marked) {
                survey.seen.push(marked);
                continue;
            }
            survey.seen.extend(seen.get(&plain).copied());
            if has_marker(file) {
                survey.ready.push(Ready { file: file.clone(), is_marked: true, stamp: marked });
            } else if source.marker.is_none() && last.contains(&plain) && !seen.contains(&plain) {
                survey.ready.push(Ready { file: file.clone(), is_marked: false, stamp: plain });
            }
        }
        survey
    }
}

/// Always even.
fn stamp(file: &Entry) -> u64 {
    let modified = file.modified.and_then(|it| it.duration_since(UNIX_EPOCH).ok());
    let text = format!("{} {} {}", file.size, modified.unwrap_or_default().as_nanos(), file.name);
    let hash = digest(&SHA256, text.as_bytes());
    u64::from_be_bytes(*hash.as_ref().first_chunk().expect("a digest has 32 bytes")) & !1
}

fn is_sheet(file: &Entry, source: &Source, markers: &[&str]) -> bool {
    let name = file.name.to_lowercase();
    let is_wanted = match &source.files {
        Some(pattern) => matches(pattern, &name),
        None => ENDINGS.iter().any(|it| name.ends_with(it)),
    };
    is_wanted && !is_temporary(&name) && !markers.iter().any(|it| name.ends_with(it))
}

fn is_temporary(name: &str) -> bool {
    name.starts_with(['.', '~', '#'])
        || name.ends_with('~')
        || name.split(['.', '_', '-']).any(|word| TEMPORARY.contains(&word))
        || name.split('.').skip(1).any(|word| ["part", "swp", "bak"].contains(&word))
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(start).and_then(|it| it.strip_suffix(end));
    let mut pieces = middle.split('*');
    inner
        .and_then(|it| pieces.try_fold(it, |rest, piece| Some(rest.split_once(piece)?.1)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    struct Rig {
        watch: Watch,
        source: Source,
        seen: Vec<u64>,
    }

    impl Rig {
        fn new(files: Option<&str>, marker: Option<&str>) -> Self {
            let (files, marker) = (files.map(Into::into), marker.map(Into::into));
            let folder = catalogue::Folder::Local("in".into());
            let source = Source { folder, files, marker, poll: Duration::ZERO };
            Self { watch: Watch::default(), source, seen: Vec::new() }
        }

        /// Deals with what is ready, and names it. Files have a name, a size and a time.
        fn poll(&mut self, files: &[(&str, u64, u64)]) -> String {
            let entry = |&(name, size, time): &(&str, u64, u64)| Entry {
                name: name.into(),
                size,
                modified: Some(UNIX_EPOCH + Duration::from_secs(time)),
            };
            let listing = Vec::from_iter(files.iter().map(entry));
            let Survey { ready, seen } = self.watch.poll(&self.source, &listing, &self.seen);
            self.seen = seen.into_iter().chain(ready.iter().map(|it| it.stamp)).collect();
            Vec::from_iter(ready.into_iter().map(|it| it.file.name)).join(" ")
        }
    }

    #[test]
    fn a_file_is_read_once_it_has_stood_still_and_again_once_it_has_changed() {
        let mut rig = Rig::new(None, None);
        let polls = [(1, 1), (2, 1), (2, 2), (2, 2), (2, 2), (3, 3), (3, 3), (3, 3)];
        let read = polls.map(|(size, time)| !rig.poll(&[("a.csv", size, time)]).is_empty());
        assert_eq!(read, [false, false, false, true, false, false, true, false]);
        rig.poll(&[]);
        assert!(rig.seen.is_empty());
    }

    #[test]
    fn files_come_oldest_first_and_temporary_ones_never() {
        let temporary =
            [".a.csv", "~$a.xlsx", "a.csv.part", "a.tmp.csv", "TMP_a.csv", "a.csv.filepart"];
        let mut files = vec![("A.CSV", 1, 3), ("c.xlsx", 1, 2), ("b_part_1.csv", 1, 2)];
        files.extend(temporary.map(|name| (name, 1, 1)));
        for pattern in [None, Some("*")] {
            let mut rig = Rig::new(pattern, None);
            rig.poll(&files);
            assert_eq!(rig.poll(&files), "b_part_1.csv c.xlsx A.CSV");
        }
    }

    #[test]
    fn a_pattern_picks_one_partners_files() {
        let mut rig = Rig::new(Some("acme*rates*.txt"), None);
        let files = [("ACME-rates-1.txt", 1, 1), ("acme-1.txt", 1, 1), ("beta-rates-1.txt", 1, 1)];
        rig.poll(&files);
        assert_eq!(rig.poll(&files), "ACME-rates-1.txt");
    }

    #[test]
    fn a_marker_opens_a_file_at_once_unless_it_is_left_over() {
        let mut rig = Rig::new(None, None);
        assert_eq!(rig.poll(&[("a.csv", 1, 5), ("a.csv.done", 0, 5)]), "a.csv");
        assert_eq!([(); 2].map(|()| rig.poll(&[("a.csv", 1, 5)])), ["", ""]);
        assert_eq!(rig.poll(&[("a.csv", 2, 9), ("a.csv.done", 0, 5)]), "");
        assert_eq!(rig.poll(&[("b.csv", 2, 9), ("B.OK", 0, 9)]), "b.csv");
    }

    #[test]
    fn a_file_that_was_read_without_its_marker_is_read_again_with_it() {
        let mut rig = Rig::new(None, None);
        assert_eq!([(); 2].map(|()| rig.poll(&[("a.csv", 1, 5)])), ["", "a.csv"]);
        assert_eq!(rig.poll(&[("a.csv", 1, 5), ("a.ok", 0, 6)]), "a.csv");
    }

    #[test]
    fn a_marker_that_is_set_is_waited_for() {
        let mut rig = Rig::new(None, Some(".go"));
        assert_eq!([(); 3].map(|()| rig.poll(&[("a.csv", 1, 5), ("a.ok", 0, 6)])), ["", "", ""]);
        assert_eq!(rig.poll(&[("a.csv", 1, 5), ("a.csv.go", 0, 6)]), "a.csv");
    }
}
