//! Workbooks, R's tables, encodings, and files that are not tables.

use std::io::{Cursor, Write};
use std::os::unix::fs::symlink;

use crate::support::*;
use crate::tables::{exported, lines, table, total_learners, total_rows};

fn with_file(columns: &str, content: impl AsRef<[u8]>) -> Project {
    let project = table(&format!("correct = 'r', {columns}"), "");
    project.write("t.csv", content);
    project
}

/// A workbook with these sheets, each the XML of its rows. Style 1 is a date.
pub fn workbook(sheets: &[&str]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, xml: &str| {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(xml.as_bytes()).unwrap();
    };
    let relations = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let (mut names, mut links) = (String::new(), String::new());
    for (at, rows) in sheets.iter().enumerate() {
        add(
            &format!("xl/worksheets/{at}.xml"),
            &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        );
        names += &format!("<sheet name='Sheet{at}' sheetId='{at}' r:id='r{at}'/>");
        links += &format!(
            "<Relationship Id='r{at}' Type='{relations}/worksheet' Target='worksheets/{at}.xml'/>"
        );
    }
    let main = format!(
        "<Relationship Id='r' Type='{relations}/officeDocument' Target='xl/workbook.xml'/>"
    );
    add("_rels/.rels", &format!("<Relationships>{main}</Relationships>"));
    add(
        "xl/workbook.xml",
        &format!("<workbook xmlns:r='{relations}'><sheets>{names}</sheets></workbook>"),
    );
    add("xl/_rels/workbook.xml.rels", &format!("<Relationships>{links}</Relationships>"));
    add(
        "xl/styles.xml",
        "<styleSheet><cellXfs><xf numFmtId='0'/><xf numFmtId='22'/></cellXfs></styleSheet>",
    );
    archive.finish().unwrap().into_inner()
}

pub fn texts(cells: &[&str]) -> String {
    cells.iter().map(|text| format!("<c t='inlineStr'><is><t>{text}</t></is></c>")).collect()
}

/// A title, a header, and an answer of each of 20 learners, whose ids start at `first`.
fn answers_sheet(first: u64) -> String {
    let row = |l: u64| {
        format!(
            "<row><c><v>{}</v></c>{}<c t='b'><v>{}</v></c><c s='1'><v>45382.5</v></c></row>",
            first + l,
            texts(&["a, b"]),
            l % 2
        )
    };
    let rows = String::from_iter((0..20).map(row));
    format!("<row>{}</row><row>{}</row>{rows}", texts(&["Results"]), texts(&["l", "c", "r", "t"]))
}

#[test]
fn a_workbook_is_read_from_the_sheet_that_has_the_columns() {
    let (notes, answers) =
        (format!("<row>{}</row>", texts(&["Notes"])), answers_sheet(123_456_789_012));
    let project = with_file("time = 't'", workbook(&[&notes, "", &answers]));
    assert_eq!(total_learners(&project.run("")), 20);
    assert_eq!(
        ["concept", "time"].map(|name| exported(&project, name).remove(0)),
        ["a, b", "1711886400"]
    );
    project.edit("e.toml", "format", "query = 'select _row, l, c, r, t from answers', format");
    assert_eq!(total_rows(&project.run("")), 20);

    for (sheets, problem) in [
        (vec![answers.clone(), answers], "`Sheet0`, `Sheet1`"),
        (vec![answers_sheet(10_u64.pow(17))], "20 ids that were rounded"),
        (
            vec![notes + "<row r='1000000'><c r='XFD1000000'><v>1</v></c></row>"],
            "more than 20000000 cells",
        ),
    ] {
        let sheets = Vec::from_iter(sheets.iter().map(String::as_str));
        with_file("", workbook(&sheets)).cb("run e.toml").refused(&[problem]);
    }
}

#[test]
fn tables_from_r_and_aligned_columns_are_read_with_and_without_a_query() {
    for text in [
        lines("\"l\"\t\"c\"\t\"r\"", |l| format!("\"{}\"\t\"s{l}\"\t\"a b\"\t{}\n", l + 1, l % 2)),
        lines("\"l\" \"c\" \"r\"", |l| format!("\"{}\" \"s{l}\" \"a b\" {}\n", l + 1, l % 2)),
        lines("  l   c  r", |l| format!("{l:>3}   \"a b\"  {} \n", l % 2)),
    ] {
        let project = with_file("", &text);
        let plain = project.read("e.toml");
        for config in [plain.replace("format", "query = 'from answers', format"), plain] {
            project.write("e.toml", config);
            assert_eq!(total_learners(&project.run("")), 20, "{text}");
            assert_eq!(exported(&project, "concept")[0], "a b");
        }
    }
}

#[test]
fn a_legacy_encoding_is_guessed_once_and_kept_by_the_saved_model() {
    let names = ["分数のたし算", "図形の面積", "ポイント計算", "比"];
    let text =
        lines("l,c,r", |l| String::from_iter(names.map(|name| format!("{l},{name},{}\n", l % 2))));
    let project = with_file("", encoding_rs::SHIFT_JIS.encode(&text).0);
    assert_contains(&project.run("").notes(), &["Shift_JIS"]);
    assert_eq!(exported(&project, "concept")[..4], names);

    project.write("in.csv", "l,c,r\n0,比,1\n");
    project.write("next.csv", encoding_rs::SHIFT_JIS.encode("l,c\n0,比\n").0);
    let files = "--input in.csv --candidates next.csv --output p.parquet";
    let outcome = project.cb(&format!("predict --model out/models {files}")).expect(0);
    assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);

    project.write("t.csv", Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
    project.cb("run e.toml").refused(&["data.encoding"]);
    project.cb("run e.toml --set data.encoding=klingon").refused(&["an encoding's name"]);
    assert_eq!(total_rows(&project.run("--set data.encoding=utf-16le")), 80);
}

#[test]
fn another_format_is_named_and_no_control_character_is_printed() {
    for (content, problem) in [
        (&b"BZh91AY&SY\x01\x02"[..], "bzip2"),
        (b"SQLite format 3\0\x10", "SQLite"),
        (&[1, 2, 3, 200, 0, 5, 0, 0], "not text, parquet or an Excel workbook"),
        (b"l,c,r\n1,a,\x1b]0;title\x07\n", "\\u{1b}]0;title\\u{7}"),
    ] {
        let stderr = with_file("", content).cb("run e.toml").expect(2).stderr;
        assert_contains(&stderr, &[problem]);
        assert!(stderr.chars().all(|letter| letter == '\n' || !letter.is_control()), "{stderr:?}");
    }
}

#[test]
fn links_that_loop_do_not_repeat_a_shard() {
    let project = table("correct = 'r'", "");
    project.write("shards/0.csv", lines("l,c,r", |l| format!("{l},a,{}\n", l % 2)));
    for link in ["shards/here", "shards/again"] {
        symlink(".", project.path(link)).unwrap();
    }
    assert_eq!(total_rows(&project.run("--set data.path=shards")), 20);
}
