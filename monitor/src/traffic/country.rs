//! Countries, by calling code. Those that share a code count as one.

use std::collections::BTreeMap;
use std::sync::LazyLock;

const TABLE: &str = "\
    1 United States, Canada and the Caribbean|20 Egypt|211 South Sudan|212 Morocco|213 Algeria|\
    216 Tunisia|218 Libya|220 Gambia|221 Senegal|222 Mauritania|223 Mali|224 Guinea|\
    225 Côte d'Ivoire|226 Burkina Faso|227 Niger|228 Togo|229 Benin|230 Mauritius|231 Liberia|\
    232 Sierra Leone|233 Ghana|234 Nigeria|235 Chad|236 Central African Republic|237 Cameroon|\
    238 Cabo Verde|239 São Tomé and Príncipe|240 Equatorial Guinea|241 Gabon|242 Congo|\
    243 DR Congo|244 Angola|245 Guinea-Bissau|246 Diego Garcia|247 Ascension|248 Seychelles|\
    249 Sudan|250 Rwanda|251 Ethiopia|252 Somalia|253 Djibouti|254 Kenya|255 Tanzania|256 Uganda|\
    257 Burundi|258 Mozambique|260 Zambia|261 Madagascar|262 Réunion and Mayotte|263 Zimbabwe|\
    264 Namibia|265 Malawi|266 Lesotho|267 Botswana|268 Eswatini|269 Comoros|27 South Africa|\
    290 Saint Helena|291 Eritrea|297 Aruba|298 Faroe Islands|299 Greenland|30 Greece|\
    31 Netherlands|32 Belgium|33 France|34 Spain|350 Gibraltar|351 Portugal|352 Luxembourg|\
    353 Ireland|354 Iceland|355 Albania|356 Malta|357 Cyprus|358 Finland|359 Bulgaria|36 Hungary|\
    370 Lithuania|371 Latvia|372 Estonia|373 Moldova|374 Armenia|375 Belarus|376 Andorra|\
    377 Monaco|378 San Marino|380 Ukraine|381 Serbia|382 Montenegro|383 Kosovo|385 Croatia|\
    386 Slovenia|387 Bosnia and Herzegovina|389 North Macedonia|39 Italy|40 Romania|\
    41 Switzerland|420 Czechia|421 Slovakia|423 Liechtenstein|43 Austria|44 United Kingdom|\
    45 Denmark|46 Sweden|47 Norway|48 Poland|49 Germany|500 Falkland Islands|501 Belize|\
    502 Guatemala|503 El Salvador|504 Honduras|505 Nicaragua|506 Costa Rica|507 Panama|\
    508 Saint Pierre and Miquelon|509 Haiti|51 Peru|52 Mexico|53 Cuba|54 Argentina|55 Brazil|\
    56 Chile|57 Colombia|58 Venezuela|590 Guadeloupe|591 Bolivia|592 Guyana|593 Ecuador|\
    594 French Guiana|595 Paraguay|596 Martinique|597 Suriname|598 Uruguay|\
    599 Curaçao and the Caribbean Netherlands|60 Malaysia|61 Australia|62 Indonesia|\
    63 Philippines|64 New Zealand|65 Singapore|66 Thailand|670 Timor-Leste|672 Norfolk Island|\
    673 Brunei|674 Nauru|675 Papua New Guinea|676 Tonga|677 Solomon Islands|678 Vanuatu|679 Fiji|\
    680 Palau|681 Wallis and Futuna|682 Cook Islands|683 Niue|685 Samoa|686 Kiribati|\
    687 New Caledonia|688 Tuvalu|689 French Polynesia|690 Tokelau|691 Micronesia|\
    692 Marshall Islands|7 Russia and Kazakhstan|81 Japan|82 South Korea|84 Vietnam|\
    850 North Korea|852 Hong Kong|853 Macao|855 Cambodia|856 Laos|86 China|870 Inmarsat|\
    880 Bangladesh|881 Satellite networks|882 International networks|883 International networks|\
    886 Taiwan|90 Türkiye|91 India|92 Pakistan|93 Afghanistan|94 Sri Lanka|95 Myanmar|\
    960 Maldives|961 Lebanon|962 Jordan|963 Syria|964 Iraq|965 Kuwait|966 Saudi Arabia|967 Yemen|\
    968 Oman|970 Palestine|971 United Arab Emirates|972 Israel|973 Bahrain|974 Qatar|975 Bhutan|\
    976 Mongolia|977 Nepal|98 Iran|992 Tajikistan|993 Turkmenistan|994 Azerbaijan|995 Georgia|\
    996 Kyrgyzstan|998 Uzbekistan";

static NAMES: LazyLock<BTreeMap<&str, &str>> =
    LazyLock::new(|| TABLE.split('|').filter_map(|entry| entry.split_once(' ')).collect());

pub fn name_of(code: &str) -> Option<&'static str> {
    NAMES.get(code).copied()
}

/// The code that a number's first three digits start with. It is empty if they start with none.
pub(super) fn code_of(prefix: u16) -> &'static str {
    let digits = format!("{prefix:03}");
    (1..=3).find_map(|length| NAMES.get_key_value(&digits[..length])).map_or("", |(code, _)| code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_code_is_hidden_behind_a_shorter_one() {
        assert_eq!(NAMES.len(), TABLE.split('|').count());
        for code in NAMES.keys() {
            assert_eq!(code_of(format!("{code:0<3}").parse().unwrap()), *code);
        }
        assert_eq!([code_of(0), code_of(999)], ["", ""]);
    }
}
