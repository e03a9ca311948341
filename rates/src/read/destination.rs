//! The prefixes or networks that a row prices.

use catalogue::sheet::{self, shown};
use prices::Destination;

use super::number::is_digits;

const LIST_MARKS: [char; 6] = [',', ';', '/', '|', '\r', '\n'];
const ANY_MNC: [&str; 9] = ["", "*", "-", "all", "any", "other", "others", "default", "xx"];

/// `calling_code` is what each must start with, if the sheet has that too.
pub(super) fn prefixes(
    cell: &str,
    calling_code: &str,
    into: &mut Vec<Destination>,
) -> Result<(), String> {
    if cell.contains(',') && has_thousands(cell) {
        let doubt = r#"may be one prefix or several; remove the comma, or write "; " for it"#;
        return Err(format!("{} {doubt}", shown(cell)));
    }
    for piece in cell.split(LIST_MARKS).map(str::trim).filter(|it| !it.is_empty()) {
        match is_spaced_list(piece)? {
            true => {
                for piece in piece.split_whitespace() {
                    into.push(prefix(piece, calling_code)?);
                }
            }
            false => into.push(prefix(piece, calling_code)?),
        }
    }
    Ok(())
}

/// From a country's code and a list of area codes. Says whether each of those starts with that code.
pub(super) fn joined_prefixes(
    code: &str,
    areas: &str,
    into: &mut Vec<Destination>,
) -> Result<bool, String> {
    let code = whole(international(code));
    if !is_digits(code) || code.len() > 3 {
        return Err(format!("{} must be a country code, since it has an area code", shown(code)));
    }
    for area in list(areas) {
        let digits = sheet::ungrouped(area)?;
        if digits.starts_with('0') || area.contains(char::is_whitespace) {
            let mend = "must be an area code with no leading 0; part several with ;";
            return Err(format!("{} {mend}", shown(area)));
        }
        into.push(prefix(&format!("{code}{digits}"), "")?);
    }
    Ok(list(areas).all(|it| international(it).starts_with(code)))
}

fn has_thousands(cell: &str) -> bool {
    let mut groups = cell.split(',');
    groups.next().is_some_and(|it| it.len() <= 3 && is_digits(it))
        && groups.all(|it| it.len() == 3 && is_digits(it))
}

/// Spaces group the digits of "44 7700", and part the prefixes of "4477 4478".
fn is_spaced_list(piece: &str) -> Result<bool, String> {
    let Some((first, rest)) = piece.split_once(char::is_whitespace) else { return Ok(false) };
    let all = |fits: &dyn Fn(&str) -> bool| rest.split_whitespace().all(fits);
    let is_long = first.len() > 3 && is_digits(first) && !first.starts_with("00");
    if all(&|it| it.starts_with('+')) || is_long && all(&|it| it.starts_with(&first[..2])) {
        Ok(true)
    } else if is_digits(first) && (is_long || all(&|it| it.len() == first.len())) {
        let doubt = "may be one prefix or several; remove the spaces, or write ; for them";
        Err(format!("{} {doubt}", shown(piece)))
    } else {
        Ok(false)
    }
}

fn prefix(typed: &str, calling_code: &str) -> Result<Destination, String> {
    if typed == "*" {
        return Ok(Destination::ANY);
    }
    let ungrouped;
    let mut digits = typed;
    if !is_digits(typed) {
        ungrouped = sheet::ungrouped(typed.trim_end_matches(['*', 'x', 'X']))?;
        digits = &ungrouped;
    }
    let digits = international(digits);
    let fault = |fault: &str| format!("{} {fault}", shown(typed));
    let prefix = Destination::prefix(digits).filter(|_| is_digits(digits));
    let prefix =
        prefix.ok_or_else(|| fault("must be the digits that start a number, at most 15"))?;
    if digits.starts_with('0') {
        return Err(fault("must start with its country code"));
    }
    match international(calling_code) {
        code if is_digits(code) && !digits.starts_with(code) => {
            Err(fault(&format!("must start with its country code, {code}")))
        }
        _ => Ok(prefix),
    }
}

fn international(digits: &str) -> &str {
    digits.strip_prefix('+').or(digits.strip_prefix("00")).unwrap_or(digits)
}

/// From an MCC's cell and an MNC's. Either may be a list.
pub(super) fn networks(mccs: &str, mncs: &str, into: &mut Vec<Destination>) -> Result<(), String> {
    if mccs.is_empty() {
        return Err("has an MNC but no MCC; give each row its own, and merge no cells".into());
    }
    let fault = || {
        let typed = shown(&format!("{mccs} {mncs}"));
        format!("{typed} must be an MCC of three digits and an MNC of up to three")
    };
    for mcc in list(mccs) {
        for mnc in list(mncs) {
            into.push(network(mcc, mnc).ok_or_else(fault)?);
            if into.len() > 10_000 {
                return Err("names over 10000 networks".into());
            }
        }
    }
    Ok(())
}

/// From a cell that has both, like "23415" or "234-15".
pub(super) fn joined_networks(cell: &str, into: &mut Vec<Destination>) -> Result<(), String> {
    let one = |typed: &str| {
        let (mcc, mnc) = whole(typed).split_at_checked(3)?;
        network(mcc, mnc.trim_start_matches(['-', '/', '_', ':', ' ']))
    };
    if let Some(network) = one(cell) {
        into.push(network);
        return Ok(());
    }
    // Between lone MCCs, a mark could as well join an MCC to its MNC.
    let networks = list(cell).map(|it| one(it).filter(|_| it.len() > 3));
    let networks = networks.collect::<Option<Vec<_>>>();
    into.extend(networks.ok_or_else(|| {
        format!("{} must be an MCC and an MNC, like 23415 or 234-15", shown(cell))
    })?);
    Ok(())
}

/// An empty cell is a list of one.
fn list(cell: &str) -> impl Iterator<Item = &str> {
    let items = cell.split(LIST_MARKS).map(str::trim).filter(|it| !it.is_empty());
    items.chain(cell.is_empty().then_some(""))
}

/// Spreadsheets drop an MNC's leading zero, so 1 is 01.
fn network(mcc: &str, mnc: &str) -> Option<Destination> {
    let number = |text: &str| text.parse().ok().filter(|_| is_digits(text) && text.len() <= 3);
    let is_any = ANY_MNC.iter().any(|it| it.eq_ignore_ascii_case(mnc));
    let mcc = number(whole(mcc)).filter(|_| whole(mcc).len() == 3)?;
    Destination::network(mcc, if is_any { None } else { Some(number(whole(mnc))?) })
}

fn whole(number: &str) -> &str {
    number.strip_suffix(".0").unwrap_or(number)
}
