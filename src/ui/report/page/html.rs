//! Markup in which text cannot become markup: [`markup!`] escapes every value that is not [`Html`] already.

use crate::ui::text::harmless;

#[derive(Clone, Default)]
pub struct Html(pub(super) String);

pub trait ToHtml {
    fn to_html(&self) -> String;
}

impl ToHtml for Html {
    fn to_html(&self) -> String {
        self.0.clone()
    }
}

impl ToHtml for str {
    fn to_html(&self) -> String {
        let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\'', "&#39;")];
        entities.iter().fold(harmless(self).into_owned(), |text, (c, entity)| text.replace(*c, entity))
    }
}

impl ToHtml for usize {
    fn to_html(&self) -> String {
        self.to_string()
    }
}

impl ToHtml for f64 {
    fn to_html(&self) -> String {
        ((self * 100.0).round() / 100.0).to_string()
    }
}

impl FromIterator<Html> for Html {
    fn from_iter<Parts: IntoIterator<Item = Html>>(parts: Parts) -> Html {
        Html(parts.into_iter().map(|part| part.0).collect())
    }
}

impl std::ops::AddAssign for Html {
    fn add_assign(&mut self, more: Html) {
        self.0 += &more.0;
    }
}

/// Like `format!`. Going through `concat!` rules out `{name}`, which would pass a value unescaped.
macro_rules! markup {
    ($template:literal $(, $value:expr)* $(,)?) => {{
        #[allow(unused_imports)]
        use $crate::ui::report::page::html::ToHtml as _;
        $crate::ui::report::page::html::Html(std::fmt::format(format_args!(concat!($template) $(, ($value).to_html())*)))
    }};
}

pub(super) use markup;

/// A chart's key: a swatch of each class, with its meaning.
pub fn legend(entries: &[(&str, &str)]) -> Html {
    let entries = entries.iter().map(|(class, meaning)| markup!("<li><i class='{}'></i>{}", class, meaning));
    markup!("<ul class=legend>{}</ul>", entries.collect::<Html>())
}
