//! Counting the test cases that would run, by how each language spells them. The count is compared
//! across an edit, so being consistent matters more than being exact.

use super::is_test_file;

/// The test cases in a source file that are not skipped, ignored or commented out.
pub fn count_tests(path: &str, bytes: &[u8]) -> usize {
    let count: fn(&[&str]) -> usize = match path.rsplit('.').next().unwrap_or_default() {
        "rs" => |lines| attributed(lines, "#[", is_rust_test, &["#[ignore"]),
        "java" | "kt" => |lines| {
            attributed(lines, "@", |line| starts(line, &["@Test", "@ParameterizedTest"]), &["@Disabled", "@Ignore"])
        },
        "cs" => |lines| {
            attributed(
                lines,
                "[",
                |line| starts(line, &["[Fact", "[Theory", "[Test]", "[TestMethod"]),
                &["[Ignore", "Skip ="],
            )
        },
        "py" => python,
        "go" => {
            |lines| starting(lines, &["func Test", "func Fuzz", "t.Run("]).saturating_sub(starting(lines, &["t.Skip"]))
        }
        "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" if is_test_file(path) => javascript,
        "rb" => |lines| starting(lines, &["it '", "it \"", "test '", "test \"", "def test_"]),
        "c" | "cc" | "cpp" => |lines| starting(lines, &["TEST(", "TEST_F(", "TEST_P(", "TEST_CASE(", "RUN_TEST("]),
        "php" | "swift" => |lines| starting(lines, &["public function test", "func test", "@Test"]),
        "sh" | "bats" => |lines| starting(lines, &["@test ", "test_"]),
        _ => return 0,
    };
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let mut in_comment = false;
    let is_code = |line: &&str| {
        let content = line.trim();
        let hidden = in_comment || content.starts_with("/*");
        in_comment = hidden && !content.contains("*/");
        !hidden && !content.is_empty() && !starts(content, &["//", "# "])
    };
    count(&text.lines().filter(is_code).collect::<Vec<_>>())
}

fn starts(line: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| line.trim_start().starts_with(prefix))
}

fn starting(lines: &[&str], prefixes: &[&str]) -> usize {
    lines.iter().filter(|line| starts(line, prefixes)).count()
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn is_rust_test(line: &str) -> bool {
    line.split("#[")
        .skip(1)
        .filter_map(|attribute| attribute.split([']', '(']).next())
        .any(|name| matches!(name.rsplit("::").next(), Some("test" | "rstest" | "test_case")))
}

/// Tests marked by an attribute, in a run of attributes that has none of `skips`.
fn attributed(lines: &[&str], opener: &str, is_test: fn(&str) -> bool, skips: &[&str]) -> usize {
    let is_attribute = |line: &str| starts(line, &[opener]);
    lines
        .chunk_by(|first, _| is_attribute(first) && !first.contains('{'))
        .map(|run| run.iter().filter(|line| is_attribute(line)))
        .filter(|run| !run.clone().any(|line| skips.iter().any(|skip| line.contains(skip))))
        .map(|run| run.filter(|line| is_test(line)).count())
        .sum()
}

fn python(lines: &[&str]) -> usize {
    let is_skip = |line: &str| line.contains(".skip") || starts(line, &["@skip"]) || line.contains(".xfail");
    let (mut count, mut skip_next, mut skipped_class) = (0, false, None);
    for (index, line) in lines.iter().enumerate() {
        skipped_class = skipped_class.filter(|depth| indent(line) > *depth);
        if line.starts_with("pytestmark") && is_skip(line) && !line.contains("skipif") {
            return 0;
        } else if starts(line, &["@"]) {
            skip_next |= is_skip(line);
        } else if starts(line, &["class ", "def ", "async def "]) {
            let skips_itself =
                lines.get(index + 1).is_some_and(|next| starts(next, &["pytest.skip(", "self.skipTest("]));
            if std::mem::take(&mut skip_next) {
                skipped_class = skipped_class.or(Some(indent(line)));
            } else if starts(line, &["def test", "async def test"]) && skipped_class.is_none() && !skips_itself {
                count += 1;
            }
        }
    }
    count
}

fn javascript(lines: &[&str]) -> usize {
    const CALLS: [&str; 8] =
        ["it(", "test(", "it.each", "test.each", "it.concurrent", "test.concurrent", "Deno.test(", "t.test("];
    const FOCUSED: [&str; 3] = ["it.only", "test.only", "fit("];
    let (mut count, mut focused, mut skipped_block) = (0, 0, None);
    for line in lines {
        skipped_block = skipped_block.filter(|depth| indent(line) > *depth);
        if starts(line, &["describe.skip", "xdescribe(", "test.describe.skip", "suite.skip"]) {
            skipped_block = skipped_block.or(Some(indent(line)));
        } else if skipped_block.is_none() && !line.contains("skip: true") {
            let calls = |names: &[&str]| line.split([' ', '\t', ';', '{']).filter(|word| starts(word, names)).count();
            count += calls(&CALLS);
            focused += calls(&FOCUSED);
        }
    }
    // A focused test switches off the others in its file.
    if focused > 0 { focused } else { count }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_the_tests_that_run() {
        for (path, text, expected) in [
            (
                "a.rs",
                "#[cfg(test)]\nmod t {\n#[test]\nfn a() {}\n#[ignore]\n#[test]\nfn b() {}\n#[tokio::test]\nfn c() {}\n// #[test]",
                2,
            ),
            ("a.rs", "#[test] fn a() {}\n#[test] #[ignore] fn b() {}\n/*\n#[test]\n*/", 1),
            ("a.py", "def test_a():\n 1\n@pytest.mark.skip\nclass T:\n def test_b(s):\n  1\ndef test_c():\n 1", 2),
            ("a.test.js", "it('a', f)\nit.skip('b', f)\ndescribe.skip('c', () => {\n  it('d', f)\n})\ntest('e', f)", 2),
            ("a.test.js", "it('a', f)\nit('b', f)\nit.only('c', f)", 1),
            ("a_test.go", "func TestA(t *T) {\n}\nfunc TestB(t *T) {\n\tt.Skip()\n}", 1),
            ("a.md", "def test_a():", 0),
        ] {
            assert_eq!(count_tests(path, text.as_bytes()), expected, "{text}");
        }
    }
}
