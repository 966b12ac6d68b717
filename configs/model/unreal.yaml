name: unreal
method: UNREAL
