//! Sequence files: who each record belongs to, and which of its answers are read.

use crate::support::*;
use crate::tables::{first_history, lines, total_learners, total_rows};

fn sequences(text: &str) -> Project {
    let project = Project::new();
    project.write("s.txt", text);
    project.write(
        "e.toml",
        format!(
            "set.data = {{ format = 'sequences', path = 's.txt' }}\n{}",
            runs(&["concept_mean"])
        ),
    );
    project
}

#[test]
fn a_records_length_is_not_its_learner() {
    for (header, record) in [
        ("", "3\n7,8,9\n1,2,1\n1,0,0\n"),
        ("", "ID,3\n7,8,9\n1,2,1\n1,0,0\n"),
        ("", "3,ID\n7,8,9\n1,2,1\n1,0,0\n"),
        ("", "ID\n7,8,9\n1,2,1\n1,0,0\n"),
        ("", "ID,3\nfluids,heat,fluids\n1,0,0\n"),
        ("", "ID,3\nNA\n1,2,1\n1,0,0\n1000,2000,3000\nNA\n"),
        ("user_id,seq_len;question_seq,correctness_seq", "ID\n3\n1,2,1,0\n1,0,0,0\n"),
    ] {
        let project =
            sequences(&lines(header, |learner| record.replace("ID", &learner.to_string())));
        let report = project.run("");
        assert_eq!((total_learners(&report), total_rows(&report)), (20, 60), "{record}");
        assert_eq!(first_history(&report), [true, false, false], "{record}");
    }
}

#[test]
fn context_in_pykts_question_level_files_is_read_once() {
    // The second question has two concepts, so it and the third each start another line.
    let project =
        sequences(&lines("uid,questions,concepts,responses,selectmasks,is_repeat", |uid| {
            [
                r#""7,8,-1,-1","1,2,-1,-1","1,0,-1,-1","-1,1,-1,-1","0,0,-1,-1""#,
                r#""7,8,-1,-1","1,3,-1,-1","1,0,-1,-1","-1,1,-1,-1","0,1,-1,-1""#,
                r#""7,8,8,9","1,2,3,1","1,0,0,1","-1,-1,-1,1","0,0,1,0""#,
            ]
            .map(|line| format!("{uid},{line}\n"))
            .concat()
        }));
    assert_eq!(first_history(&project.run("")), [true, false, true]);
}
