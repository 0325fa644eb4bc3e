virtualFunctions: 8
