//! `data.query`: what it reads, what it may not do, its errors and warnings, and saved models.

use std::fs;

use crate::support::*;

const ALL: &str = "select _row, who as learner, skill as concept, ok as correct from answers";

/// 20 learners with 10 answers each.
fn answers() -> String {
    let line = |row: usize| format!("u{},k{},{}\n", row / 10, row % 3, usize::from(row % 7 < 4));
    format!("who,skill,ok\n{}", String::from_iter((0..200).map(line)))
}

fn project(query: &str, keys: &str) -> Project {
    let project = Project::new();
    project.write("a.csv", answers());
    configure(&project, query, keys);
    project
}

fn configure(project: &Project, query: &str, keys: &str) {
    let path =
        if keys.contains("path =") || keys.contains("train =") { "" } else { "path = 'a.csv'" };
    let data = format!("format = 'table'\n{path}\n{keys}\nquery = '''\n{query}\n'''");
    project.write("e.toml", format!("[set.data]\n{data}\n{}", runs(&["concept_mean"])));
}

/// One column of the predictions for `input`, by the model that was last run.
fn predicted(project: &Project, input: &str, column: &str) -> Vec<String> {
    project.cb(&format!("predict --model out/models --input {input} --output p.parquet")).expect(0);
    read_column(&project.path("p.parquet"), column)
}

#[test]
fn a_query_is_cached_by_its_text_and_the_content_of_what_it_reads() {
    let query = "select _row, who as learner, topic as concept, ok as correct
                 from answers join topics using (skill)";
    let project = project(query, "tables.topics = 'topics.csv'");
    project.write("topics.csv", "skill,topic\nk0,add\nk1,add\nk2,carry\n");
    let queries = |flags| project.run(flags).ran("query").len();
    assert_eq!([queries(""), queries(""), queries("--set data.columns.item=concept")], [1, 0, 0]);
    project.edit("topics.csv", "k1,add", "k1,borrow");
    assert_eq!(queries(""), 1);
    project.edit("a.csv", "u0,k0,1", "u0,k0,0");
    assert_eq!(queries(""), 1);
    project.edit("e.toml", "using (skill)", "using (skill) -- the same rows");
    let report = project.run("");
    assert_eq!((report.ran("query").len(), report.ran("prepare").len()), (1, 0));
}

#[test]
fn a_query_reaches_no_other_file_and_runs_no_other_statement() {
    let project = project(ALL, "");
    project.write("private.csv", answers());
    let [private, written] =
        ["private.csv", "written"].map(|name| project.path(name).display().to_string());
    for (query, message) in [
        (ALL.replace("answers", &format!("(select 0 as _row, * from '{private}')")), "data.tables"),
        (format!("select * from read_text('{private}')"), "data.tables"),
        (format!("select * from glob('{private}*')"), "data.tables"),
        ("select getenv('HOME')".into(), "data.tables"),
        (format!("copy answers to '{written}'"), "one SELECT"),
        (format!("{ALL}; copy answers to '{written}'"), "one SELECT"),
        (format!("set enable_external_access = true; {ALL}"), "one SELECT"),
        (format!(".shell touch {written}"), "syntax error"),
        (format!("{ALL};\n.shell touch {written}"), "syntax error"),
        (format!("{ALL}) to '{written}' --"), "syntax error"),
    ] {
        configure(&project, &query, "");
        project.cb("run e.toml").refused(&[message]);
    }
    // In a string, a line that looks like a dot command is text.
    configure(&project, &format!("{ALL} where who <> ';\n.shell touch {written}\n'"), "");
    project.run("");
    assert!(!project.path("written").exists());
}

#[test]
fn paths_and_names_are_values() {
    let query = r#"select _row, _file as learner, "it's ""x""" as concept, ok as correct
                   from answers cross join "a ""b"";""#;
    let project = project(query, "path = \"it's [a]*?\"\ntables.'a \"b\";' = \"t'*.csv\"");
    project.write("t'*.csv", "one\n1\n");
    project.write("t'other.csv", "one\n2\n");
    for learner in 0..10 {
        let text = "\"it's \"\"x\"\"\",ok\nk,1\nk,0\n";
        project.write(&format!("it's [a]*?/{learner}'); --[*].v1.csv"), text);
    }
    let report = project.run("");
    assert_eq!(report.rows().iter().sum::<u64>(), 20);
    assert!(report.predictions("concept_mean")[0].learner.ends_with("'); --[*].v1"));
}

#[test]
fn an_error_has_duckdbs_message_and_the_querys_line() {
    let project = project(ALL, "");
    for (line, message) in [
        ("skil as concept", "\"skil\" not found"),
        ("skill as as concept", "syntax error"),
        ("skill::integer as concept", "Could not convert string 'k0'"),
    ] {
        let query = format!(
            "select _row, who || 'ééééééééééééééééé' as learner,\n{line},\nok as correct from answers"
        );
        configure(&project, &query, "");
        project.cb("run e.toml").refused(&[
            "`data.query`, line 2",
            message,
            &format!("2 | {line}"),
        ]);
    }
    configure(&project, "select from from", "");
    project.cb("check e.toml").refused(&["syntax error"]);
}

#[test]
fn an_error_about_a_type_names_the_cell_that_made_a_column_text() {
    let project = project(&format!("{ALL} where ok >= 0"), "");
    project.write("a.csv", answers().replacen("u1,k0,0", "u1,k0,#REF!", 1));
    project.cb("run e.toml").refused(&["line 14, column `ok`: `#REF!` makes the column VARCHAR"]);
}

#[test]
fn a_bad_cell_in_the_result_is_reported_at_its_source_line() {
    let project = project(&format!("{ALL} where _row > 3"), "");
    project.write("a.csv", answers().replace("u1,k0,0", "\nu1,k0,maybe"));
    project.cb("run e.toml").refused(&["a.csv, line 15, column `correct`", "`maybe`"]);
}

#[test]
fn removed_rows_are_counted_and_multiplied_ones_refused() {
    let query = format!("{ALL} join topics using (skill)");
    let project = project(&query, "tables.topics = 'topics.csv'");
    project.write("topics.csv", "skill,topic\nk0,add\nk1,add\nk1,carry\n");
    project.cb("run e.toml").refused(&["67 rows are copies of a source row", "unique key"]);
    project.write("topics.csv", "skill,topic\nk0,add\nk1,add\n");
    assert_contains(&project.run("").notes(), &["66 rows of 200 are removed by the query"]);
    configure(&project, &format!("{ALL} where false"), "");
    project.cb("run e.toml").refused(&["removed all 200 rows"]);
}

#[test]
fn rows_keep_their_order_by_row_and_are_refused_without_any_order() {
    let project = project(&format!("{ALL} order by random()"), "");
    project.run("");
    let rows = Vec::from_iter((0..10).map(|row| row.to_string()));
    assert_eq!(predicted(&project, "a.csv", "row")[..10], rows);

    configure(&project, &ALL.replace("_row,", ""), "");
    project.cb("run e.toml").refused(&["must select `_row`", "`order` or a `time`"]);
    configure(&project, &ALL.replace("_row,", "-_row as time,"), "");
    project.run("");
    assert_eq!(predicted(&project, "a.csv", "concept")[..3], ["k0", "k2", "k1"]);
    assert!(predicted(&project, "a.csv", "row").is_empty(), "every `row` is null");
}

#[test]
fn a_random_query_gives_the_same_rows_in_another_cache() {
    let project = project(&format!("{ALL} where random() < 0.8"), "");
    let first = project.run("").reproducible_parts();
    fs::remove_dir_all(project.path("cache")).unwrap();
    assert_eq!(project.run("").reproducible_parts(), first);
}

#[test]
fn each_split_is_queried_in_turn() {
    let query = format!("{ALL} qualify row_number() over (order by _row) > 5")
        .replace("who as", "_file || who as");
    let project = project(&query, "train = 'a.csv'\nval = 'b.csv'\ntest = 'c.csv'");
    project.write("b.csv", answers());
    project.write("c.csv", answers());
    let report = project.run("");
    assert_eq!(report.rows(), [195; 3]);
    assert_contains(&report.notes(), &["15 rows of 600 are removed"]);
}

#[test]
fn files_read_the_same_with_a_query_as_without() {
    let names = ["007", "7", "123456789012345678901", "123456789012345678902"];
    let line = |row: usize| {
        // Only the last rows show that the columns are not numeric.
        let learner =
            names.get(199 - row).map_or((100 + row / 10).to_string(), |&name| name.into());
        let skill = if row < 190 { ["1.1", "1.2"][row % 2] } else { ["1.10", "Größe"][row % 2] };
        format!("{learner};{skill};{};{}\r\n", ["NA", "5", "6.0"][row % 3], row % 5 % 2)
    };
    let rows = |range: std::ops::Range<usize>| String::from_iter(range.map(line));
    let latin1 = |text: String| Vec::from_iter(text.chars().map(|c| c as u8));
    let keys = "path = 'parts'\ncolumns = { learner = 'who', concept = 'skill', item = 'q', correct = 'ok' }";
    let project = project("select * from answers", keys);
    project.write("parts/1.csv", format!("\u{feff}who;skill;q;ok\r\n{}", rows(0..100)));
    project.write(
        "parts/2.csv",
        latin1(format!("Export\r\n\r\nWho;Skill;Q;OK\r\n{}", rows(100..200))),
    );
    let queried = project.run("");
    let parts = queried.reproducible_parts();
    project.edit("e.toml", "query = '''\nselect * from answers\n'''", "");
    let plain = project.run("");
    assert_eq!(queried.json["data"]["hashes"], plain.json["data"]["hashes"]);
    assert_eq!((parts, queried.warnings()), (plain.reproducible_parts(), plain.warnings()));
}

#[test]
fn files_of_one_name_are_refused_until_told_apart_by_their_folder() {
    let project = project(&ALL.replace("who as", "_file as"), "path = 'classes'");
    for file in 0..20 {
        project.write(&format!("classes/c{}/s{}.csv", file % 2, file / 2), "skill,ok\nk,1\nk,0\n");
    }
    project.cb("run e.toml").refused(&["several files are named `s0`", "_folder"]);
    project.edit("e.toml", "_file as", "_folder || '/' || _file as");
    assert_eq!(project.run("").warnings(), "[]");
    assert_eq!(predicted(&project, "classes/c1/s3.csv", "learner"), ["c1/s3"; 2]);
}

#[test]
fn a_column_is_not_adopted_beside_explicit_columns_unless_it_is_named() {
    let keys = "columns = { learner = 'who', concept = 'skill', correct = 'ok' }";
    let project = project("select * from answers", keys);
    project
        .write("a.csv", answers().replace('\n', ",2024-03-01\n").replacen("2024-03-01", "time", 1));
    let time = |flags| {
        project.run(flags);
        let reading = project.read("out/models/concept-mean/fold-0-seed-0/reading.json");
        reading.contains(r#""time": "time""#)
    };
    assert!(!time("") && time("--set data.columns.time=time"));
    configure(&project, &ALL.replace("_row,", "_row, time,"), "");
    assert!(time(""));
}

#[test]
fn a_query_gives_each_of_its_own_warnings_once() {
    let query = ALL.replace("_row,", "_row, if(ok = 0, 'check ' || skill, null) as _warning,");
    let warnings = project(&query, "").run("").warnings();
    assert_eq!((warnings.matches("check k1").count(), warnings.matches("check").count()), (1, 3));
}

#[test]
fn json_lists_can_be_unnested() {
    let query = "select _row, id as learner, names[unnest(shown) + 1] as concept,
                        unnest(shown) = unnest(picked) as correct from answers, settings";
    let project = project(query, "path = 'a.json'\ntables.settings = 'settings.json'");
    let record = |id| format!(r#"{{"id": {id}, "shown": [1, 0, 1], "picked": [1, 1, 0]}}"#);
    project.write("a.json", format!("[\n{}\n]", Vec::from_iter((0..20).map(record)).join(",\n")));
    project.write("settings.json", "{\n  \"names\": [\"Monarch\", \"Queen\"]\n}");
    assert!(!project.run("").warnings().contains("query"));
    assert_eq!(predicted(&project, "a.json", "concept")[..3], ["Queen", "Monarch", "Queen"]);
    assert_eq!(predicted(&project, "a.json", "correct")[..3], ["1", "0", "0"]);
}

#[test]
fn a_mapping_file_holds_a_query_and_its_tables_and_inline_keys_override_them() {
    let project = project(ALL, "mapping = 'maps/m.yaml'");
    project.write("maps/kept.csv", "skill\nk0\n");
    project.write(
        "maps/m.yaml",
        format!("tables: {{ kept: kept.csv }}\nquery: {ALL} join kept using (skill)"),
    );
    assert_eq!(project.run("").rows().iter().sum::<u64>(), 200);
    project.edit("e.toml", &format!("query = '''\n{ALL}\n'''"), "");
    assert_eq!(project.run("").rows().iter().sum::<u64>(), 67);
}

#[test]
fn settings_that_do_not_fit_the_query_are_refused() {
    let project = project(ALL, "");
    for (query, keys, message) in [
        (ALL, "columns.item = 'concpt'", "did you mean `concept`?"),
        (ALL, "columns.extra = 'correct'", "lacks the `correct` or the `answer` column"),
        (ALL, "tables.Answers = 'a.csv'", "another table has this name"),
        (ALL, "tables.t = 'absent.csv'", "absent.csv does not exist"),
        ("select * from answers", "", "lacks the `learner` column"),
        (&ALL.replace(" from", ", 1 as concept from"), "", "two columns named `concept`"),
    ] {
        configure(&project, query, keys);
        project.cb("run e.toml").refused(&[message]);
    }
}

#[test]
fn a_moved_model_reads_new_files_through_its_query_and_tables() {
    let query = "select _row, who as learner, topic as concept, ok as correct
                 from answers join topics on lower(answers.skill) = topics.skill";
    let project = project(query, "tables.topics = 'topics.csv'");
    project.write("topics.csv", "skill,topic\nk0,add\nk1,add\nk2,carry\n12,carry\n");
    project.run("");
    fs::rename(project.path("out/models/concept-mean"), project.path("moved")).unwrap();
    for name in ["a.csv", "topics.csv", "e.toml"] {
        fs::remove_file(project.path(name)).unwrap();
    }
    fs::remove_dir_all(project.path("cache")).unwrap();
    // Alone, this file's skills would be numbers, which `lower` does not take.
    project.write("new.csv", "who,skill,ok\nann,13,1\nann,12,0\n");
    let outcome = project.cb("predict --model moved --input new.csv --output p.csv").expect(0);
    assert_contains(&outcome.stderr, &["1 row of 2 is removed by the query"]);
    assert!(project.read("p.csv").ends_with(",0,carry,,1\n"), "{}", project.read("p.csv"));
}

#[test]
fn doctor_shows_duckdb_and_a_missing_one_is_explained() {
    let project = project(ALL, "");
    let stdout = project.cb("doctor").expect(0).stdout;
    assert!(
        stdout.lines().any(|line| line.starts_with("DuckDB") && line.contains(" v")),
        "{stdout}"
    );
    let output = project.command("doctor").env("CB_DUCKDB", "absent").output().unwrap();
    assert_contains(&Outcome::from(output).expect(1).stdout, &["cannot start DuckDB", "CB_DUCKDB"]);
}
