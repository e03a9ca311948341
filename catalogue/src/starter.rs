//! The file that `smsluice init` writes.

/// A short commented configuration with fresh secrets.
///
/// # Panics
///
/// If the operating system has no random numbers to give.
pub fn starter(token: crate::TokenHash) -> String {
    // Without 0, O, 1, l and I, which are misread when a password is passed on.
    const LETTERS: &[u8] = b"23456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";
    let letter = |_| char::from(LETTERS[usize::from_le_bytes(random()) % LETTERS.len()]);
    format!(
        include_str!("starter.toml"),
        password = (0..8).map(letter).collect::<String>(),
        token = token,
        cluster_key = hex::encode(random::<32>()),
    )
}

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system gives random numbers");
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::load;

    #[test]
    fn the_starter_loads_without_warnings_and_routes_to_the_simulator() {
        let config = load(&starter(crate::TokenHash::of("")));
        assert_eq!(config.warnings, []);
        assert_eq!(config.kafka, None);
        let route = &config.catalogue.routes()[0];
        assert_eq!(
            config.catalogue.supplier(&route.suppliers[0]).unwrap().address,
            "127.0.0.1:2776"
        );
    }

    #[test]
    fn its_commented_settings_load_too_and_its_secrets_are_fresh() {
        let secrets = || {
            let config = load(&starter(crate::TokenHash::of("")).replace("\n# ", "\n"));
            (
                config.catalogue.customer("acme").unwrap().password.clone(),
                config.kafka.unwrap().cluster_key,
            )
        };
        let (first, second) = (secrets(), secrets());
        assert_eq!(first.0.clear().unwrap().len(), 8);
        assert!(first.0 != second.0 && first.1 != second.1);
    }
}
