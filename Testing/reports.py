from shoulderkit.pipelines import TASKS
from shoulderkit.report.markup import _environment


def render_report(result):
    return TASKS[result.task].report(result)


def details(page):
    """The part of a report that follows its summaries."""
    return page.partition(": details</h2>")[2]


def macro(name, *arguments):
    return str(getattr(_environment().get_template("report/pictures.html").module, name)(*arguments))
