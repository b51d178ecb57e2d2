//! Seeded properties of the parsers of cells, dates and times.

use std::fs;

use anyhow::Result;
use jiff::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::TableReader;
use crate::data::formats::reader::FormatReader;
use crate::data::io::Cell;
use crate::data::raw::RawTable;

/// One learner's times, as a table with these cells gives them.
fn read_times(cells: impl Iterator<Item = String>) -> Result<Vec<f64>> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(
        &file,
        format!("l,c,r,t\n{}", String::from_iter(cells.map(|cell| format!("a,b,1,{cell}\n")))),
    )?;
    let mapping = serde_json::from_value(
        json!({ "learner": "l", "concept": "c", "correct": "r", "time": "t" }),
    )?;
    let (mut reader, mut table) = (Box::new(TableReader::new(&mapping)), RawTable::default());
    reader.read(file.path().into(), None, &mut table)?;
    table.file_ends.push(table.rows());
    reader.finish(&mut table, &mut None)?;
    Ok(table.columns.time.to_vec())
}

/// Seconds since 1970, from 2001 to 2060.
fn moments() -> impl Strategy<Value = Vec<i64>> {
    prop::collection::vec(1_000_000_000..2_840_000_000_i64, 1..6)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_date_is_read_right_or_refused_as_ambiguous(
        moments in moments(),
        format in prop::sample::select(vec![
            "%F %T", "%FT%TZ", "%Y/%m/%d %T", "%Y%m%d%H%M%S", "%m/%d/%Y %T", "%d.%m.%Y %T", "%-m/%-d/%y %-I:%M:%S %p",
        ]),
    ) {
        let write = |&moment: &i64| Timestamp::from_second(moment).unwrap().strftime(format).to_string();
        match read_times(moments.iter().map(write)) {
            Ok(times) => prop_assert_eq!(times, Vec::from_iter(moments.iter().map(|&it| it as f64))),
            Err(error) => prop_assert!(error.to_string().contains("ambiguous"), "{error}"),
        }
    }

    #[test]
    fn a_count_of_any_unit_gives_the_same_times(moments in moments(), unit in 0..5_u32) {
        let write = |&moment: &i64| match unit {
            4 => format!("{:.6}", moment as f64 / 86_400.0 + 25_569.0),
            _ => (moment * 1000_i64.pow(unit)).to_string(),
        };
        let times = read_times(moments.iter().map(write)).unwrap();
        prop_assert!(times.iter().zip(&moments).all(|(time, &moment)| (time - moment as f64).abs() < 1e-3));
    }

    #[test]
    fn a_list_gives_its_names_however_it_is_printed(names in prop::collection::vec("[a-zé鳥][a-z, ]{0,6}[a-z]", 1..5)) {
        let quoted = Vec::from_iter(names.iter().map(|name| format!("'{name}'")));
        for text in [names.join("|"), json!(names).to_string(), format!("[{}]", quoted.join(" "))] {
            let cell = Cell::text(&text);
            prop_assert_eq!(&cell.names("|").unwrap(), &names);
        }
    }

    #[test]
    fn a_number_with_a_decimal_comma_is_read_right_or_refused(number in -1e5..1e5_f64, decimals in 1..6_usize) {
        let text = format!("{number:.decimals$}");
        let read = Cell::text(&text.replace('.', ",")).number();
        prop_assert!(read == Ok(text.parse().unwrap()) || (read.is_err() && decimals == 3));
    }

    #[test]
    fn no_text_makes_a_parser_panic(text in r#"[\[\]'", |/.:0-9aeE+é鳥-]{0,14}"#) {
        let cell = Cell::text(&text);
        let _ = (cell.names("|"), cell.bracketed(), cell.integer(), cell.flag(), cell.is_rounded());
        if let Err(error) = read_times([text.clone()].into_iter()) {
            prop_assert!(error.is::<crate::error::BadInput>(), "{error}");
        }
    }
}
