//! Rate sheets, for a terminal.

use admin::rates::{Account, Counts, Detail, RolledBack, Sheet, SheetId};

use crate::output::{counted, printable, table};

pub fn list(accounts: &[Account]) -> String {
    let name = |account: &Account| account.side.account(&account.name).to_string();
    let rows = accounts.iter().flat_map(|account| {
        account.sheets.iter().map(|sheet| {
            [
                name(account),
                sheet.number.to_string(),
                sheet.received_at.clone(),
                sheet.file.clone(),
                sheet.state.clone(),
                or_dash(sheet.counts.as_ref().map(|it| it.after)),
                or_dash(sheet.version),
            ]
        })
    });
    let titles = ["ACCOUNT", "SHEET", "RECEIVED", "FILE", "STATE", "DESTINATIONS", "VERSION"];
    let mut text = table(titles, rows);
    if text.is_empty() {
        text += "No rate sheet has come in\n";
    }
    for account in accounts {
        if let Some(fault) = &account.folder_fault {
            text += &line(format!("No sheet can come in for {}: {fault}", name(account)));
        }
    }
    text
}

pub fn sheet(id: &SheetId, sheet: &Sheet) -> String {
    let Sheet { number, file, state, .. } = sheet;
    let version = sheet.version.map(|it| format!(", as version {it}")).unwrap_or_default();
    let account = id.side.account(&id.name);
    let mut text = line(format!("Sheet {number} of {account} ({file}) is {state}{version}"));
    text.extend(sheet.counts.as_ref().map(counts));
    text.extend(sheet.reasons.iter().map(|it| line(format!("  objection: {it}"))));
    text.extend(sheet.notes.iter().map(|it| line(format!("  note: {it}"))));
    text
}

pub fn detail(id: &SheetId, Detail { sheet: shown, difference }: &Detail) -> String {
    let mut text = sheet(id, shown);
    let Some(difference) = difference else { return text };
    let priced = |amount: &Option<String>, currency: Option<&String>| {
        or_dash(amount.as_ref().zip(currency).map(|(amount, it)| format!("{amount} {it}")))
    };
    let rows = difference.changes.iter().map(|it| {
        [
            it.destination.clone(),
            it.change.clone(),
            priced(&it.old, difference.old_currency.as_ref()),
            priced(&it.new, Some(&difference.new_currency)),
            or_dash(it.effective.as_ref()),
        ]
    });
    text += &format!("\n{}", table(["DESTINATION", "CHANGE", "OLD", "NEW", "EFFECTIVE"], rows));
    let (count, total) = (difference.changes.len(), counted(difference.total, "change"));
    text + &format!(
        "{count} of {total}. `--print difference` gives all, and `--print new` and `--print old` \
         the files\n"
    )
}

pub fn next_steps(SheetId { side, name, number }: &SheetId) -> String {
    let account = side.account(name);
    printable(&format!("see `smsluice rates show --{account} {number}`, then approve or reject it"))
}

pub fn rolled_back(
    account: &prices::Account,
    RolledBack { version, restores }: &RolledBack,
) -> String {
    line(match restores {
        0 => format!("No sheet is in force for {account}, as version {version}"),
        _ => format!(
            "The prices of {account} are those of version {restores} again, as version {version}"
        ),
    })
}

fn counts(Counts { before, after, added, withdrawn, raised, lowered, zeroed }: &Counts) -> String {
    format!(
        "  {}, after {before}: {added} added, {withdrawn} withdrawn, {raised} raised, {lowered} \
         lowered, {zeroed} zeroed\n",
        counted(*after as usize, "destination")
    )
}

fn line(text: String) -> String {
    printable(&text) + "\n"
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |it| it.to_string())
}
