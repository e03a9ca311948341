use std::io::{Cursor, Write};

use catalogue::rates::{Column, DateOrder};
use zip::write::SimpleFileOptions;

use super::*;

const CLEAN: &str = "Prefix,Country,Price,Currency\n\
                     44,United Kingdom,0.0315,EUR\n\
                     8210,\"Korea, South\",1.25,EUR\n";

fn read_with(file: impl AsRef<[u8]>, format: &Format, currency: Option<&str>) -> String {
    match read(file.as_ref(), format, currency.map(|it| it.parse().unwrap())) {
        Ok(sheet) => {
            let mut csv = Vec::new();
            sheet.write_csv(&mut csv).unwrap();
            String::from_utf8(csv).unwrap()
        }
        Err(fault) => format!("error: {fault}"),
    }
}

fn understood(file: impl AsRef<[u8]>) -> String {
    read_with(file, &Format::default(), None)
}

/// Without the titles, and with the rows on one line.
fn rows(file: impl AsRef<[u8]>) -> String {
    let csv = understood(file);
    assert!(!csv.starts_with("error"), "{csv}");
    Vec::from_iter(csv.lines().skip(1)).join(" ")
}

#[track_caller]
fn assert_refused(file: impl AsRef<[u8]>, start: &str) {
    let outcome = understood(file);
    assert!(outcome.starts_with(&format!("error: {start}")), "{outcome}");
}

#[test]
fn ordinary_variants_read_as_the_clean_sheet_does() {
    let utf16 = "\u{FEFF}".encode_utf16().chain(CLEAN.encode_utf16()).flat_map(u16::to_le_bytes);
    assert_eq!(understood(Vec::from_iter(utf16)), CLEAN);
    for variant in [
        CLEAN,
        CLEAN.trim_end(),
        &CLEAN.replace('\n', "\r\n"),
        &CLEAN.replace('\n', "\r"),
        &CLEAN.replace('\n', ",\n\n,,,,\n"),
        &format!("\u{FEFF}Acme price list, January\n\nAccount:,4711\n{CLEAN}"),
        &format!("{CLEAN}Total: 2 rows\nPrices exclude VAT, and may change\n2027 Acme Telecom Ltd"),
        &format!("{CLEAN}Total,,1.2815,\n"),
        &format!("Effective rates 2027\n{CLEAN}Rates may change by 5 per cent\n"),
        "Currency: eur\nCountry;Prefix;Price\nUnited Kingdom;44;0,0315\nKorea, South;8210;1,25\n\
         Total:;2;1,2815\n",
        &CLEAN.replace("8210", "Asia\nPrefix,Country,Price,Currency\n8210"),
        &format!("{CLEAN}+44,United Kingdom,0.03150,eur\n"),
        "sep=;\nPREFIX ; COUNTRY ; PRICE ; CURRENCY\n+44;United Kingdom;0,0315;eur\n\
         0082 10;Korea, South;1,250;Eur\n",
        "Dial code\tDestination\tRate (EUR)\n44\tUnited Kingdom\t3.15E-02\n\
         8210.0\tKorea, South\t1.250\n",
        "Country|Cost per SMS|Prefix\nUnited Kingdom|€0.0315|44*\nKorea, South|1.25 €|+82 (10)\n",
        "Prefix, Country, Old rate, NewRate, Rate change\n,,,EUR,\n\
         44, United Kingdom, 1, 0.0315, down\n8210, \"Korea, South\", 1, 1.25, up\n",
        "All prices are in EUR\nPräfix;Land;Preis\n=\"44\";United Kingdom;,0315\n\
         '8210;Korea, South;1,25\n",
    ] {
        assert_eq!(understood(variant), CLEAN, "{variant}");
    }
}

#[test]
fn networks_are_read_apart_or_together_with_or_without_the_leading_zero() {
    let clean = "MCC,MNC,Price\n262,01,1\n262,02,1\n310,260,2\n234,*,3\n";
    for variant in [
        clean,
        "mcc;mnc;rate\n262;1, 2;1\n310;260;2\n234;;3\n",
        "MCC/MNC;Price\n26201,262002;1\n310-260;2\n234;3\n",
        "Country code,MCC,MNC,Price\n49,262,1,1\n49,262,2.0,1\n1,310,260,2\n44,234,All,3\n",
        "Prefix,MCC,MNC,Price\n49,262,01,1\n49,262,02,1\n1,310,260,2\n44,234,,3\n",
    ] {
        assert_eq!(understood(variant), clean, "{variant}");
    }
    assert_eq!(rows("Prefix,MCC,MNC,Price\n4915,262,01,1\n4917,262,01,2\n"), "4915,1 4917,2");
    assert_eq!(rows("Prefix,MCC,MNC,Price\n44,,,1\n,262,01,2\n"), "44,,,1 ,262,01,2");
}

#[test]
fn a_cell_may_list_prefixes() {
    for cell in ["4477, 4478", "4477;4478", "4477/4478", "4477 4478", "+4477 +4478", "4477\n4478"] {
        assert_eq!(rows(format!("Prefix,Price\n\"{cell}\",1\n")), "4477,1 4478,1", "{cell}");
    }
    assert_eq!(rows("Prefix,Price\n44 7700,1\n1-242,1\n*,2\n"), "447700,1 1242,1 *,2");
}

#[test]
fn dates_are_read_in_their_usual_spellings() {
    let date = |title: &str, cell: &str| rows(format!("Prefix;Price;{title}\n44;1;{cell}\n"));
    for cell in [
        "2027-02-13",
        "2027/2/13",
        "20270213",
        "13.02.2027",
        "13/02/27",
        "2/13/2027 12:00 AM",
        "13-Feb-27",
        "Sat, 13th February 2027",
        "Feb 13, 2027 UTC",
        "46431",
        "2027-02-13T00:00:00.000Z",
        "2027-02-13 01:00 +01:00",
        "12 Feb 2027 7:00 pm (GMT-5)",
    ] {
        assert_eq!(date("Valid from", cell), "44,1,2027-02-13T00:00:00Z", "{cell}");
    }
    assert_eq!(date("Effective (GMT+5:30)", "1.2.2027"), "44,1,2027-01-31T18:30:00Z");
    assert_eq!(
        date("Effective date;Effective time CET", "1.2.2027;9:00"),
        "44,1,2027-02-01T08:00:00Z"
    );
    assert_eq!(date("Effective", "Immediately"), "44,1");
    assert_eq!(
        rows("Effective from:,1 Feb 2027 until further notice\nPrefix,Price\n44,1\n"),
        "44,1,2027-02-01T00:00:00Z"
    );
}

#[test]
fn the_rest_of_a_column_or_a_setting_settles_what_is_ambiguous() {
    let dates = |other: &str| format!("Prefix,Price,Effective\n44,1,01/02/2027\n49,1,{other}\n");
    assert!(rows(dates("13/02/2027")).starts_with("44,1,2027-02-01"));
    assert!(rows(dates("02/13/2027")).starts_with("44,1,2027-01-02"));
    assert_refused(
        dates("2027-02-13"),
        r#"row 2: "01/02/2027" may have the day or the month first"#,
    );
    let format = Format { date_order: Some(DateOrder::MonthFirst), ..Format::default() };
    assert!(read_with(dates(""), &format, None).contains("2027-01-02"));

    assert_eq!(rows("Prefix;Price\n44;1,234\n49;0,5\n"), "44,1.234 49,0.5");
    assert_eq!(rows("Prefix;Price\n44;1,234\n49;0.5\n"), "44,1234 49,0.5");
    assert_eq!(rows("Prefix,Price\n44,1.234\n"), "44,1.234");
    assert_refused("Prefix;Price\n49;2\n44;1,234\n", r#"row 3: "1,234" may have decimals or"#);

    let two = "Prefix,Rate USD,Rate EUR\n44,1,2\n";
    assert_refused(two, r#"has two columns of prices, "Rate USD" and "Rate EUR""#);
    assert!(read_with(two, &Format::default(), Some("EUR")).ends_with("44,2,EUR\n"));
    let format = Format { columns: vec![(Column::Price, "rate usd".into())], ..Format::default() };
    assert!(read_with(two, &format, None).ends_with("44,1,USD\n"));
    assert!(read_with(two, &format, Some("EUR")).contains("the account's currency is EUR"));
    assert!(read_with("Prefix,Price\n44,$1\n", &Format::default(), Some("CAD")).ends_with("CAD\n"));
}

#[test]
fn a_row_that_cannot_be_trusted_is_named_with_its_cause() {
    for (row, cause) in [
        ("44,UK,0.04,EUR", "gives +44 the price 0.04, but row 2 gives it 0.0315"),
        ("49,DE,0.04,USD", "is in USD, but row 2 says EUR"),
        ("49,DE,0.04,\u{FF25}UR", "\"\u{FF25}UR\" must be a currency"),
        ("49,DE,0,04,EUR", r#""0,04" is cut in two by its comma"#),
        ("49,Korea, North,1,EUR", "has more cells than there are titles"),
        ("49,DE,,EUR", "has no price"),
        ("49,DE,n/a,EUR", r#""n/a" must be a price"#),
        ("49,DE,-0.04,EUR", r#""-0.04" must be a price"#),
        ("49,DE,from 0.04,EUR", r#""from 0.04" must be a price"#),
        ("49,DE,2000000,EUR", "2000000 is too much"),
        ("49,DE,\u{FFFD}0.04,", "\"\u{FFFD}0.04\" is garbled"),
        (",DE,0.04,EUR", "has a price but no prefix"),
        ("#REF!,DE,#N/A,EUR", r##""#REF!" must be the digits"##),
        ("4.91E+11,DE,1,EUR", r#""4.91E+11" has lost digits"#),
        ("0151,DE,1,EUR", r#""0151" must start with its country code"#),
        ("4915-4917,DE,1,EUR", r#""4915-4917" may be a range"#),
        ("\"1,242\",BS,1,EUR", r#""1,242" may be one prefix or several"#),
        ("33 49,EU,1,EUR", r#""33 49" may be one prefix or several"#),
        ("49,\"DE,1,EUR", "a quotation mark is never closed"),
    ] {
        assert_refused(format!("{CLEAN}\n{row}\n"), &format!("row 5: {cause}"));
    }
    assert_refused("Prefix,Price (euro cents)\n44,3.15\n", "row 1: says that prices are in cents");
    assert_refused(
        "Prefix,Amount,Country\n44,1,UK\n",
        r#"has no price among its titles ("Prefix""#,
    );
    assert_refused("Prefix,Price,Currency\n44,$1,EUR\n", "row 2: names both EUR and USD");
    assert_refused("Prefix,Price\n44\0,1\n", "is not text; save it as CSV in UTF-8 (row 2");
    assert_refused("44,1\n", "has no row of column titles");
    assert_refused("Prefix,Price\n", "has no prices below its titles");
    assert_refused("", "is empty");
}

#[test]
fn a_file_that_is_cut_anywhere_in_its_last_line_gives_no_wrong_price() {
    let whole = String::from_iter((10..30).map(|it| format!("44{it},UK,0.03{it}\n")));
    let whole = format!("Prefix,Country,Price\n{whole}");
    let line = "4429,UK,0.0329\n".len();
    for cut in 2..line {
        assert_refused(
            &whole[..whole.len() - cut],
            "row 21: is the last, and seems to be cut short",
        );
    }
    assert_refused(
        &CLEAN[..CLEAN.len() - 2],
        r#"row 3: "EU" must be a currency, like EUR (the file"#,
    );
}

#[test]
fn what_is_left_out_or_rounded_is_noted() {
    let file = "Prefix,Price,Status\n44,0.026923076923,\n49,0.30000000000000004,\n33,1,Removed\n1,closed,\n";
    assert_eq!(rows(file), "44,0.026923077 49,0.3");
    assert_eq!(
        read(file.as_bytes(), &Format::default(), None).unwrap().notes,
        [
            "prices are rounded to 9 decimals, first in row 2",
            "rows marked as closed or removed are left out: 2, first row 4"
        ]
    );
}

#[test]
fn no_cell_becomes_a_formula_or_acts_on_a_terminal() {
    let file = "Prefix,Country,Price\n+1, =1+1,1\n7,@a;-b,1\n20,\u{1b}[0m\tx,1\n";
    assert_eq!(rows(file), "1,'=1+1,1 7,'@a;'-b,1 20, [0m x,1");
}

#[test]
fn a_prefix_that_is_spread_over_two_columns_is_read_whole() {
    for sheet in [
        "Country code,Area code,Rate\n44,77,1\n+49,151; 4921,2\n33,,3\n",
        "Dial code,NDC,Rate\n44,77,1\n49,151; 4921,2\n33,-,3\n",
        "Country code,Code,Rate\n44,4477,1\n49,49151; 494921,2\n33,33,3\n",
        "Country code,Code,Rate\nGB,4477,1\nDE,49151; 494921,2\nFR,33,3\n",
    ] {
        assert_eq!(rows(sheet), "4477,1 49151,2 494921,2 33,3", "{sheet}");
    }
    assert_refused("CC,Area code,Rate\n44,4477,1\n", "has area codes that all start with their");
    assert_refused("CC,Area code,Rate\n49,0151,1\n", r#"row 2: "0151" must be an area code"#);
    assert_refused("CC,Code,Rate\n44,77,1\n", r#"row 2: "77" must start with its country code"#);
    assert_refused("Country code,MNC,Price\n234,10,1\n", "has no prefix or MCC among its titles");
    assert_refused("MCC,MNC,Price\n234,10,1\n,15,1\n", "row 3: has an MNC but no MCC");
}

#[test]
fn no_date_currency_or_withdrawal_is_lost_to_its_title() {
    for title in ["Effective From Date", "Rate Effective Date", "Valid date", "ActivationDate"] {
        let sheet = format!("Prefix,Price,Date,{title}\n44,1,2027-01-01,2027-02-01\n");
        assert_eq!(rows(sheet), "44,1,2027-02-01T00:00:00Z", "{title}");
    }
    assert_eq!(rows("Prefix,Price,Valid to date,Price change\n44,1,2027-02-01,up\n"), "44,1");
    assert_eq!(rows("Prefix,Rate,Future rate,Rate currency\n44,1,2,USD\n"), "44,2,USD");
    let statuses = "Prefix,Price,Status,Change,Comment\n44,1,Active,Deleted,\n49,0,,,Blocked\n\
                    33,0,Not available,,\n1,1,Active,None,Alpha senders blocked\n";
    assert_eq!(rows(statuses), "1,1");

    let dated = "Prefix,Price,Effective date,Time\n44,1,2027-02-01,10:00\n";
    assert_eq!(
        rows(format!("All times are GMT +8, as agreed\n{dated}")),
        "44,1,2027-02-01T02:00:00Z"
    );
    let unknown = read(dated.replace("Time", "Time (IST)").as_bytes(), &Format::default(), None);
    assert!(unknown.unwrap().notes[0].starts_with(r#"dates are read as UTC despite "Time (IST)""#));
}

#[test]
fn prices_in_another_unit_or_of_another_table_are_refused() {
    for (sheet, cause) in [
        ("Prices per 1,000 SMS\nPrefix,Price\n44,31\n", "row 1: says that prices are per 1000"),
        ("Prefix,Price,Unit\n44,31,per 100\n", "row 2: says that prices are per 100"),
        ("Prefix,Price,Currency\n44,3,GBp\n", "row 2: says that prices are in GBp"),
        ("Prefix,Price,Currency (cents)\n44,3,EUR\n", "row 1: says that prices are in cents"),
        ("Prefix,Price (EUR)\n44,1\nPrefix,Price (USD)\n1,1\n", "row 3: is in USD, but row 1"),
        ("Prefix,Price,Old\n44,1,2\nPrefix,Old,Price\n1,2,1\n", "row 3: starts a table with other"),
        ("Prefix,Price\n44,1\nRemoved networks\n49,1\n", "row 4: has a price, but is below the"),
    ] {
        assert_refused(sheet, cause);
    }
    let harmless = "Prices per 160 characters\nRemoved\nPrefix,Price\n44,1\nPREFIX,RATE\n49,1\n\
                    Lookup price: 2 per 1000 queries\nRed: removed\n";
    assert_eq!(rows(harmless), "44,1 49,1");
}

#[test]
fn a_number_format_names_the_currency_if_nothing_else_does() {
    let formatted = |code: &str, table: &str| {
        let style = format!(r#"<numFmts><numFmt numFmtId="14" formatCode="{code}"/></numFmts>"#);
        let mut parts = parts(&[("Rates", table)]);
        parts
            .iter_mut()
            .for_each(|it| it.1 = it.1.replace("<cellXfs>", &(style.clone() + "<cellXfs>")));
        pack(&parts)
    };
    let plain = "Prefix|Price\n44|d0.5";
    for code in [r"0.0000\ [$€-407]", "[$EUR] 0.00", "0.00 &quot;EUR&quot;", r"_-* #,##0.00\ \€_-"]
    {
        assert_eq!(rows(formatted(code, plain)), "44,0.5,EUR", "{code}");
    }
    assert_eq!(rows(formatted("[$-409]0.00", plain)), "44,0.5");
    let dollars = read_with(formatted("[$$-409]0.00", plain), &Format::default(), Some("EUR"));
    assert!(dollars.contains("row 2: is in USD, but the account's currency is EUR"), "{dollars}");
    assert_eq!(rows(formatted("$0.00", "Prefix|Price (GBP)\n44|d0.5")), "44,0.5,GBP");
}

/// A worksheet's name starts with `_` to be hidden. A cell is a number, a date (`d46431`) or text.
fn workbook(worksheets: &[(&str, &str)]) -> Vec<u8> {
    pack(&parts(worksheets))
}

fn parts(worksheets: &[(&str, &str)]) -> Vec<(String, String)> {
    const KINDS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |id: usize, kind, to: &str| {
        format!(r#"<Relationship Id="r{id}" Type="{KINDS}/{kind}" Target="{to}"/>"#)
    };
    let (mut parts, mut names, mut links) = (Vec::new(), String::new(), String::new());
    for (id, (name, table)) in worksheets.iter().enumerate() {
        let cell = |cell: &str| match cell.strip_prefix('d').unwrap_or(cell).parse::<f64>() {
            Ok(_) if cell.starts_with('d') => format!(r#"<c s="1"><v>{}</v></c>"#, &cell[1..]),
            Ok(_) => format!("<c><v>{cell}</v></c>"),
            Err(_) => format!(r#"<c t="inlineStr"><is><t>{cell}</t></is></c>"#),
        };
        let row = |row: &str| format!("<row>{}</row>", String::from_iter(row.split('|').map(cell)));
        let rows = String::from_iter(table.lines().map(row));
        let path = format!("worksheets/{id}.xml");
        let state = if name.starts_with('_') { "hidden" } else { "visible" };
        names += &format!(r#"<sheet name="{name}" sheetId="{id}" state="{state}" r:id="r{id}"/>"#);
        links += &link(id, "worksheet", &path);
        parts.push((
            format!("xl/{path}"),
            format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        ));
    }
    let root = link(0, "officeDocument", "xl/workbook.xml");
    let styles = r#"<cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs>"#;
    let others = [
        ("_rels/.rels", format!("<Relationships>{root}</Relationships>")),
        ("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>")),
        ("xl/styles.xml", format!("<styleSheet>{styles}</styleSheet>")),
        (
            "xl/workbook.xml",
            format!(r#"<workbook xmlns:r="{KINDS}"><sheets>{names}</sheets></workbook>"#),
        ),
    ];
    parts.extend(others.map(|(path, xml)| (path.into(), xml)));
    parts
}

fn pack(parts: &[(String, String)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (path, xml) in parts {
        archive.start_file(path, options).unwrap();
        archive.write_all(xml.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn number_and_date_cells_read_as_they_were_typed() {
    let table = "Price list\n\n|Prefix|MCC|MNC|Price|Effective\n\
                 |447700900123456|||3.1500000000000001E-2|d46431\n||262|1|1.234|d46431.5\n|1|||0,5|";
    assert_eq!(
        rows(workbook(&[("Rates", table)])),
        "447700900123456,,,0.0315,2027-02-13T00:00:00Z ,262,01,1.234,2027-02-13T12:00:00Z 1,,,0.5,"
    );
    let long = workbook(&[("Rates", "Prefix|Price\n\n4477009001234567|1")]);
    assert_refused(long, r#"row 3: "4.477009001234567E15" has lost digits"#);
}

#[test]
fn the_worksheet_with_the_prices_is_found_or_asked_for() {
    let (all, changes) = (("All", "Prefix|Price\n44|1"), ("Changes", "Prefix|Price\n49|2"));
    assert_eq!(rows(workbook(&[("Terms", "Dear partner"), ("_Old", changes.1), all])), "44,1");
    let both = workbook(&[all, changes]);
    assert_refused(&both, r#"has prices in both "All" and "Changes""#);
    let named = |name: &str| {
        read_with(&both, &Format { worksheet: Some(name.into()), ..Format::default() }, None)
    };
    assert!(named("changes").ends_with("49,2\n"));
    assert!(named("Full").ends_with(r#"set worksheet to one of "All", "Changes""#));
}

#[test]
fn a_workbook_that_is_cut_short_or_unpacks_hugely_is_refused() {
    let file = workbook(&[("Rates", "Prefix|Price\n44|1")]);
    assert_refused(&file[..file.len() * 61 / 100], "is cut short");
    assert!(workbook::check_size(&file, 10_000).is_ok());
    assert!(workbook::check_size(&file, 500).unwrap_err().cause.starts_with("unpacks to over"));
}

#[test]
fn no_damage_causes_a_panic() {
    let mut rng = fastrand::Rng::with_seed(1);
    let pieces = ["", "\"", ",", ";", "\n", "é", "€", ":", "-", ".", "e", " ", "<", "99999999999"];
    let mut damage = |text: &str| {
        let mut cells = Vec::from_iter(text.chars().map(String::from));
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..cells.len());
            cells[at] = rng.choice(pieces).unwrap().into();
        }
        cells.concat()
    };
    let text = "Prefix,MCCMNC,Rate (EUR),Effective (GMT+1)\n44 77,,\"1,5\",1 Feb 2027 8:00 pm +01:00\n\
                ,234-15,3.1E-2,01/13/27\n";
    let whole = parts(&[("Rates", "Prefix|Price|Effective\n44|0.03|d46431")]);
    let mut refusals = 0;
    for round in 0..1000 {
        let mut parts = whole.clone();
        let part = &mut parts[round % whole.len()].1;
        *part = damage(part);
        let outcomes = [understood(damage(text)), understood(pack(&parts))];
        refusals += outcomes.iter().filter(|it| it.starts_with("error")).count();
    }
    assert!((500..1950).contains(&refusals), "{refusals}");
}
