//! Changes to the catalogue that do more harm than their author is likely to mean.

use catalogue::Document;

/// Why a file must not be published, if it must not.
pub fn refusal(old: &Document, new: &Document) -> Option<&'static str> {
    (old.has_accounts() && !new.has_accounts()).then_some(
        "it has no customer and no supplier, so it would remove them all; if it was cut short, \
         restore it, and otherwise keep at least one",
    )
}

pub fn warnings(old: &Document, new: &Document) -> Vec<String> {
    let warning = |(old, new)| {
        format!(
            "supplier {old} is renamed to {new}: the receipts that {old} still awaits are lost, and \
             the supplier may see both links for a moment. To avoid that, take {old} out of the \
             routes, wait for its receipts, remove it, and only then add {new}"
        )
    };
    old.renames(new).into_iter().map(warning).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{document, key, supplier};

    #[test]
    fn only_the_same_account_under_a_new_name_is_a_rename() {
        let warn =
            |new: String| warnings(&document(&key(1), &supplier("a")), &document(&key(1), &new));
        assert!(warn(supplier("b"))[0].starts_with("supplier a is renamed to b"));
        assert!(warn(supplier("b").replace("'us'", "'other'")).is_empty());
        assert!(warn(supplier("a") + &supplier("b")).is_empty());
    }
}
