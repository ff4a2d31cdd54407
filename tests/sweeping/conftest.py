from support.commands import project as project
