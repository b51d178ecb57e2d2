//! Finds the answer in a reply: from token probabilities if they are usable, or else in its text.

use serde_json::Value;

use super::completion::{CompletionChoice, TokenLogprob};
use super::prompt::{OUTCOMES, label};

/// The placeholder that providers return for a token without a log probability.
const MISSING_LOGPROB: f64 = -9999.0;
const REFUSAL_PREFIXES: [&str; 6] =
    ["i'm sorry", "i am sorry", "sorry", "i can't", "i cannot", "i'm unable"];
/// Other words for [`OUTCOMES`].
const SYNONYMS: [[&str; 3]; 2] = [["yes", "correct", "true"], ["no", "incorrect", "false"]];

#[derive(Debug, PartialEq)]
pub enum ReplyAnswer {
    /// A probability for each option.
    Logprobs(Vec<f32>),
    /// The index of the option named.
    Text(usize),
    Refused,
    Empty,
    CutOff,
    Unparsed,
}

impl ReplyAnswer {
    pub fn is_usable(&self) -> bool {
        matches!(self, Self::Logprobs(_) | Self::Text(_))
    }
}

pub fn parse_answer(choice: &CompletionChoice, options: &[String]) -> ReplyAnswer {
    let (reasoning, text) = split_reasoning(choice.message.content.as_deref().unwrap_or_default());
    let finish_reason = choice.finish_reason.as_deref().unwrap_or_default();
    let lowercase = text.to_lowercase().replace('’', "'");
    let starts_with_refusal = REFUSAL_PREFIXES.iter().any(|prefix| lowercase.starts_with(prefix));
    let has_refusal = choice.message.refusal.as_ref().is_some_and(|refusal| !refusal.is_empty());
    if has_refusal || finish_reason == "content_filter" {
        return ReplyAnswer::Refused;
    }
    // A mere mention of an option counts only if the reply was not truncated.
    let names_correct_option =
        lowercase.match_indices("answer").any(|(at, _)| refers_to_correct_option(&lowercase[..at]));
    let mentioned = || {
        mentioned_option(text, options)
            .filter(|_| finish_reason != "length" && !starts_with_refusal && !names_correct_option)
    };
    match stated_option(text, options).or_else(mentioned) {
        Some(index) => {
            let tokens = choice.logprobs.as_ref().and_then(|logprobs| logprobs.content.as_deref());
            // A label in the reasoning would be taken for the answer's.
            let weights = tokens
                .filter(|_| reasoning.is_empty())
                .and_then(|tokens| label_probabilities(tokens, index, options.len()));
            weights.map_or(ReplyAnswer::Text(index), ReplyAnswer::Logprobs)
        }
        None if starts_with_refusal => ReplyAnswer::Refused,
        None if finish_reason == "length" => ReplyAnswer::CutOff,
        None if text.is_empty() => ReplyAnswer::Empty,
        None => ReplyAnswer::Unparsed,
    }
}

/// The reasoning that some servers leave in `<think>` tags, and the text after it.
fn split_reasoning(content: &str) -> (&str, &str) {
    let opened = content.trim_start().strip_prefix("<think>");
    let unclosed = || opened.map_or(("", content), |reasoning| (reasoning, ""));
    let (reasoning, text) =
        opened.unwrap_or(content).rsplit_once("</think>").unwrap_or_else(unclosed);
    (reasoning.trim(), text.trim())
}

/// The option that the text states as its answer.
fn stated_option(text: &str, options: &[String]) -> Option<usize> {
    let object = text.find('{').zip(text.rfind('}')).and_then(|(start, end)| text.get(start..=end));
    if let Some(Value::Object(fields)) = object.and_then(|json| serde_json::from_str(json).ok()) {
        let named = ["answer", "choice", "option", "pick", "prediction", "label", "letter"];
        let is_named = |key: &String| fields.len() == 1 || named.contains(&&*key.to_lowercase());
        return fields.iter().filter(|(key, _)| is_named(key)).find_map(|(_, value)| match value {
            Value::String(text) => leading_option(text, options),
            other => stated_option(&other.to_string(), options),
        });
    }
    let lowercase = text.to_ascii_lowercase();
    let after = |word: &'static str| {
        let matches = lowercase.match_indices(word).map(|(at, _)| at);
        matches
            .filter(|&at| !refers_to_correct_option(&lowercase[..at]))
            .map(move |at| at + word.len())
    };
    let stated = after("answer").filter_map(|at| {
        let rest = text[at..].trim_start_matches(['*', '"', ' ']);
        Some((
            at,
            leading_option(rest.strip_prefix([':', '=']).or(rest.strip_prefix("is"))?, options)?,
        ))
    });
    let verbs =
        ["will pick", "likely pick", "will choose", "likely choose"].into_iter().flat_map(after);
    let predicted = verbs.filter_map(|at| Some((at, leading_option(&text[at..], options)?)));
    stated.chain(predicted).max().map(|(_, last)| last).or_else(|| leading_option(text, options))
}

/// Whether the word after `before` refers to the correct option, which the prompt states, rather
/// than to the predicted pick.
fn refers_to_correct_option(before: &str) -> bool {
    before.ends_with("correct ") || before.ends_with("right ")
}

/// The option whose label or name is the first line, or whose label starts that line.
fn leading_option(text: &str, options: &[String]) -> Option<usize> {
    let is_decoration = |c: char| c.is_whitespace() || "*_`\"'()[]:.!".contains(c);
    let line = text.trim_start_matches(is_decoration).lines().next()?;
    let line = line.strip_prefix("Option ").or(line.strip_prefix("option ")).unwrap_or(line);
    let normalise = |text: &str| text.trim_matches(is_decoration).to_lowercase();
    let (word, rest) =
        line.split_at(line.find(|c: char| !c.is_alphanumeric()).unwrap_or(line.len()));

    let indices = || 0..options.len();
    let is_synonym =
        |&index: &usize| options == OUTCOMES && SYNONYMS[index].contains(&&*normalise(word));
    // The "A" of "A robin" and the "B" of "B-list" are not labels.
    let is_delimited = |index: usize| {
        rest.starts_with(['.', ')', ']', ':', ',', '*', '"'])
            || [" -", " –", " —", " ("].iter().any(|dash| rest.starts_with(dash))
            || normalise(rest).starts_with(&normalise(&options[index]))
    };
    (indices().find(|&index| normalise(line) == label(index).to_lowercase()))
        .or_else(|| indices().find(|&index| normalise(line) == normalise(&options[index])))
        .or_else(|| indices().find(|&index| word == label(index) && is_delimited(index)))
        .or_else(|| {
            indices().filter(is_synonym).find(|&index| rest.is_empty() || is_delimited(index))
        })
}

/// The only option named in the text, ignoring matches inside a longer option's name.
fn mentioned_option(text: &str, options: &[String]) -> Option<usize> {
    let words = |text: &str| {
        let text = text.to_lowercase();
        let words: Vec<_> =
            text.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty()).collect();
        format!(" {} ", words.join(" "))
    };
    // In a sentence, "right" and a name of a letter or two may mean anything.
    let mut order: Vec<usize> = (0..options.len())
        .filter(|&index| options != OUTCOMES && options[index].len() > 2)
        .collect();
    order.sort_by_key(|&index| std::cmp::Reverse(options[index].len()));
    let mut rest = words(text);
    order.retain(|&index| {
        let without = rest.replace(&words(&options[index]), " | ");
        std::mem::replace(&mut rest, without) != rest
    });
    if let [only] = order[..] { Some(only) } else { None }
}

/// The probability of each label, from the top log probabilities at the answer's token.
fn label_probabilities(tokens: &[TokenLogprob], answer: usize, options: usize) -> Option<Vec<f32>> {
    let labels: Vec<String> = (0..options).map(label).collect();
    let label_index = |token: &TokenLogprob| {
        let word = token.token.trim_matches(|c: char| !c.is_alphanumeric());
        labels.iter().position(|label| label == word)
    };
    // If the label occurs twice, the answer's token is ambiguous.
    let mut matches = tokens.iter().filter(|token| label_index(token) == Some(answer));
    let answer_token = matches.next().filter(|_| matches.next().is_none())?;
    let listed = answer_token.top_logprobs.iter().flatten();
    let listed: Vec<_> = listed
        .filter_map(|token| {
            Some((label_index(token), token.logprob.filter(|&log| log > MISSING_LOGPROB)?.exp()))
        })
        .collect();
    let mut weights = vec![0.0; options];
    for &(index, probability) in &listed {
        index.into_iter().for_each(|index| weights[index] += probability);
    }
    // An unlisted label gets an equal share of the remaining mass, capped at the lowest listed
    // probability.
    let min_listed = listed.iter().map(|token| token.1).fold(1.0, f64::min);
    let rest = (1.0 - listed.iter().map(|token| token.1).sum::<f64>()).max(0.0);
    let unlisted =
        min_listed.min(rest / weights.iter().filter(|&&weight| weight == 0.0).count() as f64);
    let is_usable = weights[answer] > 0.0 && min_listed < 1.0;
    weights.iter_mut().filter(|weight| **weight == 0.0).for_each(|weight| *weight = unlisted);
    let total: f64 = weights.iter().sum();
    is_usable.then(|| weights.iter().map(|weight| (weight / total) as f32).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::ReplyAnswer::*;
    use super::*;

    fn parse_choice(choice: Value, options: &[&str]) -> ReplyAnswer {
        let options: Vec<String> = options.iter().map(|&name| name.into()).collect();
        parse_answer(&serde_json::from_value(choice).unwrap(), &options)
    }

    fn parse_text(text: &str, finish_reason: &str) -> ReplyAnswer {
        let choice = json!({ "message": { "content": text }, "finish_reason": finish_reason });
        parse_choice(choice, &["Wren", "Robin", "Robin Accentor", "None of the Above"])
    }

    #[test]
    fn answers_are_parsed_in_many_formats() {
        for text in [
            "B",
            " b\n",
            "B.",
            "(B)",
            "B. Robin",
            "B Robin",
            "B - they know it",
            "ANSWER: B",
            "**B**",
            "**Answer:** B",
            "The answer is B.",
            "Option B",
            "A wren is unlike it.\nAnswer: B",
            "{\"answer\": \"B\"}",
            "```json\n{\"why\": \"A\", \"choice\": \"Robin\"}\n```",
            "robin",
            "Robin.",
            "A robin, most likely",
            "The correct answer is A, but they will most likely pick B.",
        ] {
            assert_eq!(parse_text(text, "stop"), Text(1), "{text}");
        }
        assert_eq!(parse_text("They will say Robin Accentor", "stop"), Text(2));
        for (text, index) in [("Right", 0), ("B", 1), ("No, they will not.", 1), ("incorrect", 1)] {
            assert_eq!(
                parse_choice(json!({ "message": { "content": text } }), &OUTCOMES),
                Text(index)
            );
        }
    }

    #[test]
    fn replies_without_an_answer_are_classified() {
        assert_eq!(parse_text("I’m sorry, I can't tell a Robin", "stop"), Refused);
        assert_eq!(parse_text("B", "content_filter"), Refused);
        assert_eq!(parse_text(" ", "stop"), Empty);
        assert_eq!(
            [parse_text("", "length"), parse_text("A Robin was picked before, but", "length")],
            [CutOff, CutOff]
        );
        for text in [
            "E",
            "Wren or Robin",
            "The right answer is Wren, but who knows",
            "A hard one",
            "Both are likely",
            "{\"answer\": 7}",
            "É",
        ] {
            assert_eq!(parse_text(text, "stop"), Unparsed, "{text}");
        }
    }

    #[test]
    fn logprobs_are_summed_by_label_and_ignored_if_degenerate() {
        let with = |top: &[(&str, f64)]| {
            let top: Vec<_> =
                top.iter().map(|(token, log)| json!({ "token": token, "logprob": log })).collect();
            let tokens = json!([{ "token": "**" }, { "token": "B", "top_logprobs": top }]);
            let choice =
                json!({ "message": { "content": "**B" }, "logprobs": { "content": tokens } });
            parse_choice(choice, &["x", "y", "z"])
        };
        let top = [("B", 0.4), (" B", 0.1), ("A", 0.25), ("The", 0.2)]
            .map(|(token, p)| (token, f64::ln(p)));
        assert_eq!(with(&top), Logprobs(vec![0.3125, 0.625, 0.0625]));
        assert_eq!(with(&[("B", 0.0), ("A", MISSING_LOGPROB)]), Text(1));
    }
}
