//! A peer's text in a table that we write.

/// With any of these a spreadsheet starts a formula. The last four are their full-width forms.
const FORMULA_SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// The text as a cell on one line, on which neither a spreadsheet nor a terminal acts. It is not
/// yet quoted. Apostrophes are all that make it longer: one, and one more for each semicolon.
pub fn inert(text: &str) -> impl Iterator<Item = char> {
    let digits = text.strip_prefix('+').unwrap_or_default();
    let is_phone_number = !digits.is_empty() && digits.bytes().all(|it| it.is_ascii_digit());
    // Where lists are separated by semicolons, a spreadsheet starts a cell after each.
    text.split_inclusive(';').flat_map(move |piece| {
        let start = piece.trim_start_matches(|c: char| c.is_whitespace() || acts(c) || c == '"');
        let guard = (start.starts_with(FORMULA_SIGNS) && !is_phone_number).then_some('\'');
        guard.into_iter().chain(piece.chars().map(|c| if acts(c) { ' ' } else { c }))
    })
}

/// Beside the control characters, these end a line or turn its direction.
fn acts(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}
