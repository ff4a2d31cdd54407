from support.node_project import node_project as node_project
