//! Escapes users' text for Markdown, XML, LaTeX, spreadsheets, links and shells.

use std::path::Path;

pub fn markdown(text: &str) -> String {
    let escape = |c: char| match c {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' => format!("\\{c}"),
        c if c.is_control() => " ".into(),
        c => c.into(),
    };
    text.chars().map(escape).collect()
}

pub fn xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub fn latex(text: &str) -> String {
    let escape = |c: char| match c {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
        // At the start of a row, LaTeX would read these as arguments of the preceding line break.
        '[' | ']' | '*' => format!("{{{c}}}"),
        '\\' => r"\textbackslash{}".into(),
        '~' => r"\textasciitilde{}".into(),
        '^' => r"\textasciicircum{}".into(),
        '<' => r"\textless{}".into(),
        '>' => r"\textgreater{}".into(),
        '|' => r"\textbar{}".into(),
        '−' => "$-$".into(),
        '–' => "--".into(),
        '±' => r"$\pm$".into(),
        '†' => r"$\dagger$".into(),
        'µ' => r"$\mu$".into(),
        '\u{2003}' => r"\quad{}".into(),
        c if c.is_control() => " ".into(),
        c => c.into(),
    };
    text.chars().map(escape).collect()
}

/// A spreadsheet would evaluate text that starts like a formula.
pub fn spreadsheet(text: &str) -> String {
    let is_formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']);
    if is_formula { format!("'{text}") } else { text.into() }
}

pub fn url_segment(text: &str) -> String {
    // Forms write a space as `+`, and a real one is encoded already.
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

/// A path as an argument of a command that is shown.
pub fn shell_word(path: &Path) -> String {
    let text = path.to_string_lossy();
    let text = if text.starts_with('-') { format!("./{text}") } else { text.into() };
    shlex::try_quote(&text).unwrap_or_default().into()
}
